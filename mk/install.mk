# Installing, the manual pages, the Debian packages and the bundle.

PREFIX ?= /usr/local
SYSCONFDIR ?= $(filter-out /usr,$(PREFIX:/=))/etc

# Later files add to PRODUCTS, so this is for recipes only.
INSTALLED = $(filter-out $(BUILD)/examples/demo,$(PRODUCTS)) $(MAN_PAGES)

MAN_PAGES := $(patsubst docs/man/%.md,$(BUILD)/man/%,$(wildcard docs/man/*.md))
MAN_DATE = $(shell date -u +%F $(if $(SOURCE_DATE_EPOCH),-d @$(SOURCE_DATE_EPOCH)))

# Code becomes bold, since a terminal has only the one typeface.
$(BUILD)/man/%: docs/man/%.md $(wildcard docs/*.md) tools/packaging/man.awk | deps-build
	$(call say,MAN)
	@mkdir -p $(@D)
	$(Q)awk -f tools/packaging/man.awk $< >$@.md
	$(Q)lowdown -s -Tman --out-no-smarty --parse-no-metadata --parse-no-super \
		--parse-no-intraemph -M title=$(basename $*) -M section=$(subst .,,$(suffix $*)) \
		-M date=$(MAN_DATE) -M source='gpuplex $(RELEASE)' -o $@ $@.md
	$(Q)sed -i -E 's/\\f(C|\(C[RB])/\\fB/g' $@

.PHONY: man install uninstall deb bundle
man: $(MAN_PAGES)
# Or else "sudo make install" would leave files of root's in the build.
all: man

# Through the environment, so that no shell reads them.
install uninstall: export PREFIX := $(PREFIX)
install uninstall: export SYSCONFDIR := $(SYSCONFDIR)
install uninstall: export DESTDIR := $(DESTDIR)
install: all
install uninstall:
	$(Q)RELEASE=$(RELEASE) tools/packaging/install.sh $@ $(BUILD) $(INSTALLED)

deb:
	$(Q)$(DEPS) check build deb
	$(Q)tools/packaging/deb.sh $(BUILD)/deb $(RELEASE)

bundle: tests
	$(Q)tools/packaging/bundle.sh $(BUILD) $(PRODUCTS) $(TEST_PROGRAMS) $(TEST_RUNNER)
