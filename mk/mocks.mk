# Mocks of NVIDIA's libraries. Each travels inside the test program, which writes it out.

# A driver that fails on demand.
MOCK_DRIVER := $(BUILD)/obj/tests/mock/libcuda.so.1
$(MOCK_DRIVER): $(call objects,tests/mock)
	$(call link,-shared)

# An NVML that tells what a test wants.
MOCK_NVML := $(BUILD)/obj/tests/mock_nvml/libnvidia-ml.so.1
$(MOCK_NVML): $(call objects,tests/mock_nvml)
	$(call link,-shared)

# The driver and both math libraries in one file. Where it and tests/mock have the same function,
# the first on the line counts.
MOCK_MATH := $(BUILD)/obj/tests/math_mock/libmock.so
$(MOCK_MATH): $(call objects,tests/math_mock) $(call objects,tests/mock)
	$(call link,-shared -Xlinker --allow-multiple-definition)

# $(call carries,tests/FILE,MOCK): FILE.c gets that mock's path as a macro, and so does its lint.
define carries
$(BUILD)/obj/$(1).o: $($(2))
$(BUILD)/obj/$(1).%: ALL_CPPFLAGS += -Itests -D$(2)='"$($(2))"'
endef
$(eval $(call carries,tests/sharing/mock,MOCK_DRIVER))
$(eval $(call carries,tests/policy/direct,MOCK_NVML))
$(eval $(call carries,tests/tools/devices,MOCK_NVML))
$(eval $(call carries,tests/math/rig,MOCK_MATH))
