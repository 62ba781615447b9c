# gpuctl, and what it loads into the programs that it runs.


# Its commands that need libraries of their own are programs apart, each from a folder.
LIBGPUCTL := $(BUILD)/obj/libgpuctl.a
AUDIT_MODULE := $(BUILD)/lib/gpuplex/audit.so
PRODUCTS += $(AUDIT_MODULE) $(addprefix $(BUILD)/libexec/gpuctl-,top metrics)

$(LIBGPUCTL): $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out %/main.c,$(wildcard tools/gpuctl/*.c)))
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) rcsTP $@ $^

$(BUILD)/bin/gpuctl: $(BUILD)/obj/tools/gpuctl/main.o $(LIBGPUCTL) $(LIBGPUPLEX) $(LIBUTIL)
	$(call link,$(call pkg_libs,$(GPUCTL_PACKAGES)) -ldl)

$(BUILD)/libexec/gpuctl-top: $(call objects,tools/gpuctl/top) $(LIBGPUCTL) $(LIBGPUPLEX) $(LIBUTIL)
	$(call link,$(call pkg_libs,jansson ncursesw))

$(BUILD)/libexec/gpuctl-metrics: $(call objects,tools/gpuctl/metrics) $(LIBGPUCTL) $(LIBGPUPLEX) \
		$(LIBUTIL)
	$(call link,$(call pkg_libs,jansson libevent_extra libevent_core))

# The loader gives it a namespace of its own, where a sanitizer's runtime cannot live.
$(AUDIT_MODULE) $(call objects,tools/gpuctl/audit): SANITIZE_FLAGS :=
# With no RPATH to search, since every process of a job loads it.
$(AUDIT_MODULE): ALL_LDFLAGS = $(LDFLAGS)
$(AUDIT_MODULE): $(call objects,tools/gpuctl/audit)
	$(call link,-shared -ldl)
