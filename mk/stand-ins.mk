# The stand-ins for NVIDIA's libraries. All but NVML's are built on the one for its driver.

COMPAT := libruntime/compat
STAND_INS := $(BUILD)/lib/gpuplex
LIBCUDA := $(STAND_INS)/libcuda.so
LIBNVML := $(STAND_INS)/libnvidia-ml.so.1
LIBCUDART := $(STAND_INS)/libcudart.so.13
MATH_STAND_INS := $(addprefix $(STAND_INS)/,libcublas.so.13 libcublasLt.so.13 libcudnn.so.9)
PRODUCTS += $(LIBCUDA).1 $(LIBCUDA) $(LIBNVML) $(LIBCUDART) $(MATH_STAND_INS)

# Each binds to itself, even beside NVIDIA's library.
STAND_IN = -shared -Wl,-soname=$(@F),-Bsymbolic,--version-script=$(filter %.map,$^)

$(call objects,$(COMPAT)/driver): ALL_CFLAGS += -fno-semantic-interposition -fno-strict-aliasing

# It has threads that outlast a dlclose().
LIBCUDA_LDFLAGS = -Wl,-z,nodelete,-rpath,'$$ORIGIN/..'
$(LIBCUDA).1: $(call objects,$(COMPAT)/driver $(COMPAT)/common) $(LIBGPUPLEX) $(LIBUTIL) \
		$(COMPAT)/driver/libcuda.map
	$(call link,$(STAND_IN) $(LIBCUDA_LDFLAGS))

$(LIBCUDA): $(LIBCUDA).1
	$(Q)ln -sf $(<F) $@

LIBNVML_LDFLAGS = -Wl,-z,defs,-rpath,'$$ORIGIN/..'
$(LIBNVML): $(call objects,$(COMPAT)/nvml $(COMPAT)/common) $(LIBGPUPLEX) $(LIBUTIL) \
		$(COMPAT)/nvml/libnvidia-ml.map
	$(call link,$(STAND_IN) $(LIBNVML_LDFLAGS))

LIBCUDART_LDFLAGS = -Wl,-z,defs,-rpath,'$$ORIGIN'
$(LIBCUDART): $(call objects,$(COMPAT)/runtime $(COMPAT)/common/say.c) $(LIBCUDA) $(LIBUTIL) \
		$(COMPAT)/runtime/libcudart.map
	$(call link,$(STAND_IN) $(LIBCUDART_LDFLAGS))

MATH := $(COMPAT)/math
# A record is read both as words and as the structs that it holds.
$(call objects,libruntime/math $(MATH)): ALL_CFLAGS += -fno-strict-aliasing \
	-fno-semantic-interposition

MATH_SHARED := $(call objects,libruntime/math/table $(MATH)/submit.c) $(LIBGPUPLEX)
$(STAND_INS)/libcublas.so.13: $(call objects,$(MATH)/cublas) $(MATH)/cublas/exports.map $(MATH_SHARED)
$(STAND_INS)/libcublasLt.so.13: $(call objects,$(MATH)/lt) $(MATH)/lt/exports.map $(MATH_SHARED)
$(STAND_INS)/libcudnn.so.9: $(call objects,$(MATH)/cudnn) $(MATH)/cudnn/exports.map

MATH_LDFLAGS = -Wl,-z,defs,-rpath,'$$ORIGIN:$$ORIGIN/..'
$(MATH_STAND_INS): $(call objects,$(COMPAT)/common/say.c) $(LIBCUDA) $(LIBUTIL)
	$(call link,$(STAND_IN) $(MATH_LDFLAGS))
