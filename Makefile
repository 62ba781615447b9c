# The daemon and the library. The other products, the tests and the packaging are in mk/.

RELEASE := 0.1.0
BUILD ?= build

CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
ifdef SANITIZE
SANITIZE_FLAGS := -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer
endif

DAEMON_PACKAGES := fuse3 libevent_core inih liblz4 libzstd
GPUCTL_PACKAGES := jansson libdrm
pkg_libs = $(shell $(PKG_CONFIG) --libs $(1))
pkg_cflags = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --silence-errors --cflags $(1)))
# Asked once, and not before the first recipe needs it: mk/deps.mk may have packages to install.
PACKAGE_CFLAGS = $(eval PACKAGE_CFLAGS := \
	$(call pkg_cflags,$(DAEMON_PACKAGES) $(GPUCTL_PACKAGES)))$(PACKAGE_CFLAGS)

WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wshadow -Wstrict-prototypes \
	-Wmissing-prototypes -Wvla
ALL_CPPFLAGS = -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DGPUPLEX_RELEASE='"$(RELEASE)"' \
	-Ilibruntime -Ilibruntime/include -Ikmod $(PACKAGE_CFLAGS) $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -pthread -fPIC $(WARNINGS) $(SANITIZE_FLAGS) $(CFLAGS)
# An RPATH, unlike a RUNPATH, also finds a bundled library's own dependencies.
ALL_LDFLAGS = -pthread -Wl,--as-needed,--disable-new-dtags,-rpath,'$$ORIGIN/../lib' \
	$(SANITIZE_FLAGS) $(LDFLAGS)

# $(call sources,PATHS): the C files at and below them. $(call objects,PATHS): their objects.
sources = $(sort $(shell find $(wildcard $(1)) /dev/null -name '*.c'))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(call sources,$(1)))

Q := $(if $(V),,@)
say = $(if $(V),,@printf '  %-7s %s\n' $(1) $@)

# $(call link,LIBRARIES): the recipe of a program.
define link
$(call say,LD)
@mkdir -p $(@D)
$(Q)$(CC) $(ALL_LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a %.so,$^) $(1)
endef

LIBGPUPLEX := $(BUILD)/lib/libgpuplex.so
# Programs take from these archives only what they use.
LIBUTIL := $(BUILD)/obj/libutil.a
LIBDAEMON := $(BUILD)/obj/libdaemon.a
DAEMON_LIBS = $(call pkg_libs,$(DAEMON_PACKAGES)) -ldl -lm

# What "all" builds and a bundle holds; files in mk/ add to it.
PRODUCTS := $(BUILD)/bin/gpuplexd $(BUILD)/bin/gpuctl $(LIBGPUPLEX).1 $(LIBGPUPLEX)

.PHONY: all clean
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

# An object also depends on the files that it names in EMBED().
$(BUILD)/obj/%.o: %.c
	$(call say,CC)
	@mkdir -p $(@D)
	$(Q)$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<
	@sed -n 's|^EMBED(.*"\(.*\)");|$@: \1\n\1:|p' $< >>$(@:.o=.d)

# The simulator's handlers are loops for the compiler to vectorize. They view one row as
# several types, and must round exactly where their source does.
$(BUILD)/obj/libruntime/backend/sim/%.o: ALL_CFLAGS += -ftree-vectorize -fno-strict-aliasing \
	-ffp-contract=off -fno-math-errno -fno-trapping-math

$(LIBUTIL): $(call objects,libruntime/util libruntime/nvidia)
$(LIBDAEMON): $(call objects,$(addprefix libruntime/,node broker sched worker math backend ptx))
$(LIBUTIL) $(LIBDAEMON):
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) rcsTP $@ $^

$(LIBGPUPLEX).1: $(call objects,libruntime/client) $(LIBUTIL) libruntime/client/libgpuplex.map
	$(call link,-shared -Xlinker -soname=$(@F) -Xlinker --version-script=$(filter %.map,$^))

$(LIBGPUPLEX): $(LIBGPUPLEX).1
	$(Q)ln -sf $(<F) $@

$(BUILD)/bin/gpuplexd: $(call objects,tools/gpuplexd) $(LIBDAEMON) $(LIBUTIL)
	$(call link,$(DAEMON_LIBS))

clean:
	rm -rf $(BUILD)

include $(sort $(wildcard mk/*.mk))
all: $(PRODUCTS)
-include $(shell find $(wildcard $(BUILD)/obj) /dev/null -name '*.d')
