# install and uninstall, and the tarball and Debian package, which land in $(DIST).

PREFIX ?= /usr/local
DIST ?= .build/dist

bindir = $(DESTDIR)$(PREFIX)/bin
datadir = $(DESTDIR)$(PREFIX)/share
bashdir = $(datadir)/bash-completion/completions
fishdir = $(datadir)/fish/vendor_completions.d
# Debian's zsh looks in the one below /usr and in the other below /usr/local.
zshdir = $(datadir)/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)

ALL_TOOLS := $(basename $(notdir $(wildcard bin/*.c)))
PAGES := $(notdir $(wildcard man/*.[1-8]))
page_path = $(datadir)/man/man$(subst .,,$(suffix $1))/$1
RELEASE := inbox-$(VERSION)

.PHONY: install uninstall dist deb

install: all
	install -D -m 755 -t '$(bindir)' $(PROGRAMS)
	@$(foreach page,$(PAGES),sed 's|/usr/local/share/inbox|$(PREFIX)/share/inbox|' man/$(page) | \
		install -D -m 644 /dev/stdin '$(call page_path,$(page))' &&) true
	@for tool in $(TOOLS); do \
		install -D -m 644 completions/inbox.bash '$(bashdir)'/$$tool && \
		install -D -m 644 completions/inbox.fish '$(fishdir)'/$$tool.fish || exit; \
	done
	install -D -m 644 -t '$(zshdir)' completions/_inbox
	install -D -m 644 -t '$(datadir)/inbox' share/CHANGELOG.md
	@cd share && find $(notdir $(wildcard share/examples share/service)) -type f \
		! -path '*/node_modules/*' ! -name '*.pyc' | while read -r file; do \
		if [ -x "$$file" ]; then mode=755; else mode=644; fi; \
		(cd .. && install -D -m $$mode "share/$$file" '$(datadir)/inbox/'"$$file") || exit; \
	done

uninstall:
	@for tool in $(ALL_TOOLS); do \
		rm -f '$(bindir)'/$$tool '$(bashdir)'/$$tool '$(fishdir)'/$$tool.fish || exit; \
	done
	@rm -f $(foreach page,$(PAGES),'$(call page_path,$(page))')
	rm -f '$(zshdir)/_inbox' '$(datadir)/inbox/CHANGELOG.md'
	rm -rf '$(datadir)/inbox/examples' '$(datadir)/inbox/service'
	@! [ -d '$(datadir)/inbox' ] || rmdir --ignore-fail-on-non-empty '$(datadir)/inbox'

dist:
	@mkdir -p '$(DIST)'
	@tar -czf '$(DIST)/$(RELEASE).tar.gz' --transform 's|^|$(RELEASE)/|S' --sort=name \
		--owner=0 --group=0 --exclude=node_modules --exclude=__pycache__ \
		$(wildcard Makefile README.md .ci .clang-* .eslintrc.json .gitignore .shellcheckrc bin/*.c) \
		completions lib man share tests
	@echo '$(DIST)/$(RELEASE).tar.gz'

deb: dist
	@share/make/provide build transports deb
	@share/make/deb '$(DIST)' $(VERSION)
