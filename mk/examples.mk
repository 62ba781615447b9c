# The examples and the demo.

PRODUCTS += $(addprefix $(BUILD)/examples/,raw_ioctl saxpy chain wordcount bitonic_sort demo)

# They are installed among the stand-ins, where a container gets them too.
$(BUILD)/examples/%: private ALL_LDFLAGS += -Wl,-rpath,'$$ORIGIN/../..'
$(BUILD)/examples/%: $(BUILD)/obj/tools/examples/%.o $(LIBGPUPLEX)
	$(call link)

$(BUILD)/examples/raw_ioctl: $(BUILD)/obj/tools/examples/raw_ioctl.o
	$(call link)

# These two need nothing of the tree's but the PTX beside them, so that they can be copied.
COPYABLE := $(call objects,tools/examples/raw_ioctl.c tools/examples/saxpy.c)
$(COPYABLE): tools/examples/saxpy.ptx
$(COPYABLE): ALL_CFLAGS += -Wa,-Itools/examples

$(BUILD)/examples/demo: tools/examples/demo.sh
	$(call say,CP)
	$(Q)install -D $< $@

.PHONY: demo
demo: all
	$(Q)$(BUILD)/examples/demo $(DEMO_FLAGS)
