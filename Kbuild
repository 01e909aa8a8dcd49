# SPDX-License-Identifier: GPL-2.0

# `make clean` reads no configuration, and needs no fit kernel.
ifdef CONFIG_CC_VERSION_TEXT
unfit := $(shell $(src)/scripts/check-kdir $(objtree))
$(if $(unfit),$(error $(unfit)))
endif

obj-m += rmenu.o samples/ scripts/selftests/test_modules/
rmenu-y := rust/module/rmenu.o rust/module/rmenu_trace.o

# define_trace.h includes rmenu_trace.h again, by name.
ccflags-y += -I$(src)/rust/module
