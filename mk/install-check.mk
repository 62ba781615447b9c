# Checks of what is installed and packaged. docs/install.md says what each covers.

KIT := $(BUILD)/kit
ROOTS ?= $(BUILD)/roots
ROOT_TOOL := tests/install/root.sh
NVCC ?= $(shell command -v nvcc)

# With no RPATH, so it finds a driver only as others' programs do.
$(KIT)/driver: private ALL_LDFLAGS = $(SANITIZE_FLAGS) $(LDFLAGS) -Wl,-rpath-link,$(BUILD)/lib
$(KIT)/driver: $(BUILD)/obj/tests/install/driver.o $(BUILD)/lib/gpuplex/libcuda.so
	$(call link)

$(KIT)/square: tools/examples/square.cu
	$(call say,NVCC)
	@mkdir -p $(@D)
	$(Q)$(NVCC) -cudart shared -arch=compute_75 -o $@ $<

$(KIT)/mock/libcuda.so.1: $(call objects,tests/install/devices.c tests/mock)
	$(call link,-shared)

# What the scripts need where there is no source tree.
.PHONY: kit
kit: $(KIT)/driver $(KIT)/mock/libcuda.so.1 $(if $(NVCC),$(KIT)/square)
	$(Q)cp -r tests/install/*.sh README.md docs $(KIT) && chmod -R a+rX $(KIT)

$(ROOTS)/base:
	$(call say,ROOT)
	$(Q)$(DEPS) check roots
	$(Q)$(ROOT_TOOL) bootstrap $@

ROOT_PACKAGES_clone := git make
ROOT_PACKAGES_deb := gcc libc6-dev pkgconf
ROOT_PACKAGES_machine := systemd-sysv udev dbus-user-session libpam-systemd linux-image-amd64 \
	linux-headers-amd64 dkms podman crun slurmctld slurmd slurm-client iproute2 jq procps sudo
$(addprefix $(ROOTS)/,clone deb machine): | $(ROOTS)/base
	$(call say,ROOT)
	$(Q)$(ROOT_TOOL) copy $| $@ $(ROOT_PACKAGES_$(@F))

# $(call fresh_root,NAME): a copy of that root with the kit in it, which stays until the next run.
define fresh_root
$(Q)rm -rf $(ROOTS)/$@ && cp -a --reflink=auto $(ROOTS)/$(1) $(ROOTS)/$@
$(Q)cp -r $(KIT) $(ROOTS)/$@/kit
endef
COPY_PACKAGES = install -D -m 644 -t $(ROOTS)/$@/kit/deb $(BUILD)/deb/*.deb

.PHONY: check-install check-abi abi-baseline
.PHONY: check-deb check-clone check-service check-boot check-kubernetes
check-install: all kit
	$(Q)$(KIT)/staged.sh $(MAKE) -s BUILD=$(BUILD)

check-abi: all
	$(Q)$(DEPS) check abi
	$(Q)tests/install/abi.sh check $(BUILD)

abi-baseline: all
	$(Q)tests/install/abi.sh record $(BUILD)

check-deb: deb kit | $(ROOTS)/deb
	$(Q)lintian --allow-root --fail-on error,warning $(BUILD)/deb/*.changes
	$(call fresh_root,deb)
	$(Q)$(COPY_PACKAGES)
	$(Q)$(ROOT_TOOL) enter $(ROOTS)/$@ /kit/packages.sh

check-clone: kit | $(ROOTS)/clone
	$(call fresh_root,clone)
	$(Q)git clone -q --bare --no-local . $(ROOTS)/$@/kit/gpuplex.git
	$(Q)$(ROOT_TOOL) enter $(ROOTS)/$@ /kit/clone.sh

check-service: all deb kit | $(ROOTS)/machine
	$(call fresh_root,machine)
	$(Q)$(COPY_PACKAGES)
	$(Q)$(MAKE) -s install PREFIX=/usr/local DESTDIR=$(ROOTS)/$@/kit/staged
	$(Q)tests/install/machine.sh $(ROOTS)/$@ service.sh

check-boot: deb kit | $(ROOTS)/machine
	$(call fresh_root,machine)
	$(Q)$(COPY_PACKAGES)
	$(Q)tests/install/machine.sh $(ROOTS)/$@ boot.sh

check-kubernetes: kit
	$(Q)$(KIT)/kubernetes.sh
