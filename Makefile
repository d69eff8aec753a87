# Tests run against a real llama-server, which homecode's own installer fetches into .build.
BUILD   := $(CURDIR)/.build
PREFIX  ?= $(HOME)/.local
VERSION ?= $(or $(patsubst v%,%,$(shell git describe --tags --exact-match 2>/dev/null)),dev)
COMMIT  := $(shell git rev-parse --short=12 HEAD 2>/dev/null)
LDFLAGS  = -s -w -X main.version=$(VERSION) -X main.commit=$(COMMIT)
ENGINE   = $${HOMECODE_LLAMA_SERVER:-$$(cat "$(BUILD)/engine" 2>/dev/null)}

.PHONY: build install test bench engine

build:
	go build -trimpath -ldflags '$(LDFLAGS)' -o "$(BUILD)/homecode" ./cmd/homecode

install: build
	install -d "$(PREFIX)/bin"
	install "$(BUILD)/homecode" "$(PREFIX)/bin/homecode"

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
