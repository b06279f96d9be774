# Installing, the source archive and the Debian package.

.PHONY: install uninstall dist deb

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
DOCDIR ?= $(DATADIR)/doc/ratetop
ZSHDIR ?= $(DATADIR)/zsh/site-functions
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
INSTALL ?= install

# SOURCE:DESTINATION, for all but the program.
DATA_FILES = \
	docs/ratetop.1:$(DATADIR)/man/man1/ratetop.1 \
	contrib/completions/ratetop.bash:$(DATADIR)/bash-completion/completions/ratetop \
	contrib/completions/_ratetop:$(ZSHDIR)/_ratetop \
	contrib/completions/ratetop.fish:$(DATADIR)/fish/vendor_completions.d/ratetop.fish \
	contrib/recorder/ratetop-recorder.service:$(UNITDIR)/ratetop-recorder.service \
	contrib/recorder/ratetop.sysusers:$(SYSUSERSDIR)/ratetop.conf \
	$(foreach file,$(DOCUMENTS),$(file):$(DOCDIR)/$(file))
# They keep their paths, so the links between them hold.
DOCUMENTS = $(wildcard README.md docs/*.md docs/*/*.md docs/*.svg docs/*.png \
	contrib/*.ini contrib/prometheus/*)

define install_data
	$(INSTALL) -D -m 644 $(firstword $(1)) "$(DESTDIR)$(lastword $(1))"

endef

install: $(BUILD)/ratetop all
	$(INSTALL) -D -m 755 $< "$(DESTDIR)$(BINDIR)/ratetop"
	$(foreach pair,$(DATA_FILES),$(call install_data,$(subst :, ,$(pair))))

uninstall:
	rm -f "$(DESTDIR)$(BINDIR)/ratetop" \
		$(foreach pair,$(DATA_FILES),"$(DESTDIR)$(lastword $(subst :, ,$(pair)))")
	[ ! -d "$(DESTDIR)$(DOCDIR)" ] || find "$(DESTDIR)$(DOCDIR)" -type d -empty -delete

RELEASE := ratetop-$(VERSION)
RELEASED := $(wildcard Makefile README.md LICENSE src ui tests contrib docs \
	.ci .clang-format .clang-tidy .flake8 .gitignore)
# The same sources give the same archive.
SOURCE_DATE_EPOCH ?= $(or $(shell git log -1 --format=%ct 2>/dev/null),$(shell date -r Makefile +%s))

dist:
	@mkdir -p $(BUILD)
	tar --create --file $(BUILD)/$(RELEASE).tar --transform 's,^,$(RELEASE)/,S' --sort=name \
		--exclude=__pycache__ --exclude=.pytest_cache --mtime=@$(SOURCE_DATE_EPOCH) \
		--owner=0 --group=0 --numeric-owner --mode=u+w,go=rX $(RELEASED)
	gzip --force --no-name --best $(BUILD)/$(RELEASE).tar

DEB_TREE := $(BUILD)/deb/$(RELEASE)

# Built from the archive, in an environment without this make's variables.
deb: dist
	rm -rf $(BUILD)/deb && mkdir -p $(BUILD)/deb
	tar --extract --file $(BUILD)/$(RELEASE).tar.gz --directory $(BUILD)/deb
	cp -R contrib/debian $(DEB_TREE)/debian
	cp LICENSE $(DEB_TREE)/debian/copyright
	sed -e 's/@VERSION@/$(VERSION)/' -e "s/@DATE@/$$(date -uR -d @$(SOURCE_DATE_EPOCH))/" \
		contrib/debian/changelog.in >$(DEB_TREE)/debian/changelog
	cd $(DEB_TREE) && env -u MAKEFLAGS -u MAKELEVEL -u BUILD -u DESTDIR \
		dpkg-buildpackage --build=binary --no-sign
	@ls $(BUILD)/deb/*.deb
