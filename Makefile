# Tests run against a real llama-server, which homecode's own installer fetches into .build.
BUILD   := $(CURDIR)/.build
PREFIX  ?= $(HOME)/.local
BIN      = $(if $(filter ~/%,$(PREFIX)),$(PREFIX:~/%=$(HOME)/%),$(PREFIX))/bin
# Sources unpacked inside some other repository must not take its tag, commit or origin.
GIT     := $(if $(wildcard .git),git,false)
VERSION := $(or $(shell $(GIT) describe --tags --exact-match 2>/dev/null),dev)
NUMBER   = $(VERSION:v%=%)
COMMIT  := $(shell $(GIT) rev-parse --short=12 HEAD 2>/dev/null)
LDFLAGS  = -s -w -X main.version=$(NUMBER) -X main.commit=$(COMMIT)
# Without a working C compiler homecode is built without tree-sitter.
CGO      = $(shell test "$$(go env CGO_ENABLED)" = 1 && echo 'int main(){}' | $$(go env CC) -include stdlib.h -x c -o /dev/null - 2>/dev/null && echo 1 || echo 0)
GOBUILD  = CGO_ENABLED=$(CGO) go build -buildvcs=false
ENGINE   = $${HOMECODE_LLAMA_SERVER:-$$(cat "$(BUILD)/engine" 2>/dev/null)}

.PHONY: build install uninstall dist test bench engine

# --update builds again from the clone's origin, which is embedded without its credentials.
build:
	@test $(CGO) = 1 || echo "Building without a C compiler: symbol tools will know Go only."
	@origin=$$($(GIT) config --get remote.origin.url | sed -E \
		-e 's|^(ssh://[^:/@]*)(:[^/]*)?@|\1@|' -e '/^ssh:/!s|://[^/]*@|://|' -e '/^http/s|[?].*||' -e '/"/d'); \
	$(GOBUILD) -ldflags "$(LDFLAGS) -X \"main.origin=$$origin\"" -o "$(BUILD)/homecode" ./cmd/homecode

# The rename leaves a running homecode its old file.
install: build
	mkdir -p "$(BIN)"
	install -m 755 "$(BUILD)/homecode" "$(BIN)/.homecode-new"
	mv -f "$(BIN)/.homecode-new" "$(BIN)/homecode"
	@case ":$$PATH:" in *":$(BIN):"*) ;; *) echo 'Add it to your PATH: export PATH="$(BIN):$$PATH"' ;; esac

uninstall:
	rm -f "$(BIN)/homecode"

test: engine
	HOMECODE_LLAMA_SERVER="$(ENGINE)" go test $(TESTFLAGS) ./...

# make bench MODEL=file.gguf [SERVER=llama-server] [TEMPLATE=file.jinja] [BENCHFLAGS=-h]
bench: build $(if $(SERVER),,engine)
	@test -x "$(BUILD)/pi/node_modules/.bin/pi" || \
		npm install --silent --no-audit --no-fund --prefix "$(BUILD)/pi" @mariozechner/pi-coding-agent@0.73.1
	go build -o "$(BUILD)/bench" ./cmd/bench
	"$(BUILD)/bench" -model "$(MODEL)" -server "$(or $(SERVER),$(ENGINE))" -template "$(TEMPLATE)" $(BENCHFLAGS)

engine:
	@test -x "$(ENGINE)" 2>/dev/null || { \
		mkdir -p "$(BUILD)/home" && go build -o "$(BUILD)/installer" ./cmd/homecode && \
		HOME="$(BUILD)/home" XDG_CONFIG_HOME= XDG_STATE_HOME= XDG_CACHE_HOME= "$(BUILD)/installer" --install --json >"$(BUILD)/engine.json" && \
		sed 's/.*"server":"\([^"]*\)".*/\1/' "$(BUILD)/engine.json" >"$(BUILD)/engine"; }

# make dist VERSION=1.2.0 UPDATE_URL=ADDRESS packs a release for this machine into DIST.
DIST    := dist
UPDATE_URL :=
RELEASE  = homecode_$(NUMBER)_$(shell go env GOOS)_$(shell go env GOARCH)
STAGE    = $(DIST)/.stage
PACKED   = $(STAGE)/$(RELEASE)
DEB      = $(STAGE)/deb
# These flags miss the build cache that build and test share, so only a release has them.
RELEASE_FLAGS = -trimpath
ifeq ($(shell uname -s),Linux)
# A Linux release is static, so that it runs whatever the system's C library.
RELEASE_FLAGS += -tags netgo,osusergo
RELEASE_LINK   = -extldflags -static
TAR_OWNER      = --owner=0 --group=0
SHA256         = sha256sum
else
TAR_OWNER      = --uid 0 --gid 0
SHA256         = shasum -a 256
endif

dist: export RELEASE_NUMBER = $(NUMBER)
dist: export RELEASE_URL = $(UPDATE_URL)
dist:
	@echo "$$RELEASE_NUMBER" | grep -Eqx 'dev|[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?' || \
		{ echo "VERSION must look like 1.2.0 or 1.2.0-rc.1" >&2; exit 2; }
	@echo "$$RELEASE_URL" | grep -Eqx '((https://|http://(127\.0\.0\.1|localhost)[:/])[-0-9A-Za-z:/._~%+]+)?' || \
		{ echo "UPDATE_URL must be an https address without credentials or a query" >&2; exit 2; }
	rm -rf "$(STAGE)" && mkdir -p "$(PACKED)/completions"
	$(GOBUILD) $(RELEASE_FLAGS) -ldflags '$(LDFLAGS) $(RELEASE_LINK) -X main.updateURL=$(UPDATE_URL)' -o "$(PACKED)/homecode" ./cmd/homecode
	cd "$(PACKED)" && ./homecode __manual >homecode.1 && \
		for shell in bash zsh fish; do ./homecode completion $$shell >completions/homecode.$$shell || exit; done
	cp -R $(wildcard LICENSE *.md) docs "$(PACKED)" && rm -f "$(PACKED)/AGENT.md"
	{ echo "Go $$(go env GOROOT)"; go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/homecode | sort -u; } | \
		while read -r module dir; do echo "==== $$module"; \
			find "$$dir/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} +; \
		done >"$(PACKED)/THIRD_PARTY_LICENSES"
	chmod -R u=rwX,go=rX "$(PACKED)"
	COPYFILE_DISABLE=1 tar $(TAR_OWNER) -czf "$(DIST)/$(RELEASE).tar.gz" -C "$(STAGE)" $(RELEASE)
	@if command -v dpkg-deb >/dev/null && test "$$(uname -s)" = Linux; then $(MAKE) --no-print-directory deb; \
	else echo "No .deb is written: that takes Linux and dpkg-deb."; fi
	sed "s|^released_at=.*|released_at='$(UPDATE_URL)'|" install/install.sh >"$(DIST)/install.sh"
	rm -rf "$(STAGE)"
	cd "$(DIST)" && $(SHA256) homecode_* install.sh >checksums.txt

# The last step of dist. The libraries are those of the llama.cpp that homecode downloads.
.PHONY: deb
deb:
	install -D "$(PACKED)/homecode" "$(DEB)/usr/bin/homecode"
	install -D -m 644 "$(PACKED)/completions/homecode.bash" "$(DEB)/usr/share/bash-completion/completions/homecode"
	install -D -m 644 "$(PACKED)/completions/homecode.zsh" "$(DEB)/usr/share/zsh/vendor-completions/_homecode"
	install -D -m 644 "$(PACKED)/completions/homecode.fish" "$(DEB)/usr/share/fish/vendor_completions.d/homecode.fish"
	mkdir -p "$(DEB)/DEBIAN" "$(DEB)/usr/share/man/man1" "$(DEB)/usr/share/doc/homecode"
	gzip -9n <"$(PACKED)/homecode.1" >"$(DEB)/usr/share/man/man1/homecode.1.gz"
	cp -R "$(PACKED)/docs" $(wildcard README.md) "$(DEB)/usr/share/doc/homecode"
	cat LICENSE "$(PACKED)/THIRD_PARTY_LICENSES" >"$(DEB)/usr/share/doc/homecode/copyright"
	printf '%s\n' 'Package: homecode' 'Version: $(patsubst dev,0~dev,$(subst -,~,$(NUMBER)))' \
		"Architecture: $$(dpkg --print-architecture)" "Installed-Size: $$(du -sk "$(DEB)/usr" | cut -f1)" \
		'Maintainer: The homecode authors' 'Section: devel' 'Priority: optional' \
		'Depends: ca-certificates, libgomp1, libstdc++6' \
		'Recommends: libssl3 | libssl3t64, libvulkan1, bubblewrap, git, ripgrep' \
		'Description: coding agent that runs its own model on this machine' \
		' homecode fetches llama.cpp and a model that fits the hardware, supervises' \
		' the server and runs a coding agent on it.' >"$(DEB)/DEBIAN/control"
	chmod -R u=rwX,go=rX,a-s "$(DEB)"
	dpkg-deb --root-owner-group -Zgzip -z6 --build "$(DEB)" "$(DIST)/homecode_$(NUMBER)_$$(dpkg --print-architecture).deb"
