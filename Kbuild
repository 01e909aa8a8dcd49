# SPDX-License-Identifier: GPL-2.0

# The kernel of `make series` has rmenu in it, and may export nothing for another governor.
ifneq ($(CONFIG_CPU_IDLE_GOV_RMENU),y)

# `make clean` reads no configuration, and needs no fit kernel.
ifdef CONFIG_CC_VERSION_TEXT
unfit := $(shell $(src)/scripts/check-kdir $(objtree))
$(if $(unfit),$(error $(unfit)))
endif

obj-m += rmenu.o samples/
rmenu-y := rust/module/rmenu.o rust/module/rmenu_trace.o

endif

obj-m += scripts/selftests/test_modules/

# define_trace.h includes rmenu_trace.h again, by name.
ccflags-y += -I$(src)/rust/module
