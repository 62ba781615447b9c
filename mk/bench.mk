# The benchmarks, and the page of figures and its chart, which come from their JSON.

BENCH := $(BUILD)/bin/gpuplex-bench
SIM_BENCH := $(BUILD)/bin/gpuplex-sim-bench
BENCH_JSON ?= $(BUILD)/bench.json
PRODUCTS += $(BENCH)

$(BENCH): $(filter-out $(call objects,tools/bench/sim),$(call objects,tools/bench)) \
		$(LIBGPUPLEX) $(LIBUTIL)
	$(call link,$(call pkg_libs,jansson) -ldl -lm)

$(SIM_BENCH): $(call objects,tools/bench/sim) $(LIBDAEMON) $(LIBUTIL)
	$(call link,$(DAEMON_LIBS))

.PHONY: bench bench-sim bench-docs
bench: all
	$(Q)$(BENCH) --json $(BENCH_JSON) $(BENCH_FLAGS)

bench-sim: $(SIM_BENCH)
	$(Q)$(SIM_BENCH)

bench-docs: $(BENCH)
	$(Q)$(BENCH) --publish docs --json $(BENCH_JSON)
