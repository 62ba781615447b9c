# Each folder under tests/ that is named here becomes the program $(BUILD)/tests/FOLDER.

SUITES := $(notdir $(wildcard $(addprefix tests/,unit ptx sim judge sched abi sharing policy guard library compat math tools cudart chaos fuzz torch gpu)))
INSTRUMENTED := $(BUILD)/tests/gpuplexd-instrumented
TEST_PROGRAMS := $(SUITES:%=$(BUILD)/tests/%) $(INSTRUMENTED)
LIBTEST := $(BUILD)/obj/libtest.a

$(BUILD)/obj/tests/%.o: ALL_CPPFLAGS += -Itests

$(LIBTEST): $(call objects,tests/support libruntime/client)
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) rcsTP $@ $^

define suite_rule
$(BUILD)/tests/$(1): $(call objects,tests/$(1)) $(LIBTEST) $(LIBDAEMON) $(LIBUTIL)
	$$(call link,$$(call pkg_libs,check jansson) $$(DAEMON_LIBS))
endef
$(foreach suite,$(SUITES),$(eval $(call suite_rule,$(suite))))

# These compare our declarations with the toolkit's, where there is one.
$(call objects,tests/compat/header.c tests/cudart/header.c tests/math/header.c \
		tests/unit/cuda_header.c): ALL_CPPFLAGS += -idirafter /usr/local/cuda/include

# The front end's suite makes each allocation fail in turn.
$(BUILD)/tests/ptx: ALL_LDFLAGS += -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc

# tests/library/fault.c counts the library's own calls of these, and makes them fail.
WRAPPED := malloc calloc realloc free mmap64 munmap memfd_create eventfd pthread_create link_ioctl
$(BUILD)/obj/tests/library/wrapped.o: $(call objects,libruntime/client)
	$(call say,LD)
	@mkdir -p $(@D)
	$(Q)$(CC) -r -nostdlib $(WRAPPED:%=-Xlinker --wrap=%) -o $@ $^
$(BUILD)/tests/library: $(BUILD)/obj/tests/library/wrapped.o

# The daemon of tests/support/panel.h.
INSTRUMENTED_CALLS := sim_backend \
	$(shell grep -o '^WRAP.[a-z0-9_]*' tests/instrument/libc.c | cut -c 6-)
COVERAGE_END := $(BUILD)/obj/tests/instrument/coverage.o
$(INSTRUMENTED): $(call objects,tools/gpuplexd tests/instrument) $(LIBDAEMON) $(LIBUTIL)
	$(call say,LD)
	@mkdir -p $(@D)
	$(Q)$(CC) $(ALL_LDFLAGS) $(INSTRUMENTED_CALLS:%=-Xlinker --wrap=%) -o $@ \
		$(filter-out $(COVERAGE_END),$^) $(COVERAGE_END) $(DAEMON_LIBS)
$(BUILD)/tests/chaos $(BUILD)/tests/fuzz: | $(INSTRUMENTED)

TEST_RUNNER := $(BUILD)/tests/run
$(TEST_RUNNER): tests/run.sh tests/. mk/tests.mk
	$(call say,GEN)
	@mkdir -p $(@D)
	$(Q)sed 's/@SUITES@/$(SUITES)/' $< >$@ && chmod +x $@

# The kernel's headers serve both word sizes, so this needs no 32-bit libraries.
PINNED_32 = $(CC) -m32 -fsyntax-only -Ikmod -idirafter /usr/include/$(shell $(CC) -dumpmachine)
$(BUILD)/obj/tests/abi/pinned32.ok: tests/abi/pinned.c $(wildcard kmod/uapi/*.h) | deps-test
	$(call say,CC32)
	$(Q)if echo '#include <linux/ioctl.h>' | $(PINNED_32) -xc - 2>/dev/null; then $(PINNED_32) $<; \
	else echo "skipped the ABI's 32-bit layout: $(CC) cannot compile for it"; fi
	@mkdir -p $(@D) && touch $@

.PHONY: tests check check-gpu
tests: all $(TEST_PROGRAMS) $(TEST_RUNNER) $(BUILD)/obj/tests/abi/pinned32.ok

# ONLY='abi sharing' narrows these, and check-sanitize, to some suites.
check: tests
	$(Q)$(TEST_RUNNER) $(ONLY)

check-gpu: tests
	$(Q)$(TEST_RUNNER) --gpu $(ONLY)
