version: "2"
run:
  allow-parallel-runners: true
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, forbidigo, gocritic, misspell, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^os\.(Getenv|LookupEnv|Environ|UserHomeDir|Args|Stdin|Stdout|Stderr)$
          msg: only cmd reads the environment and touches the terminal
        - pattern: ^fmt\.Print.*$
          msg: only cmd touches the terminal
    depguard:
      rules:
        agent:
          files: ["**/agent/**", "!$test"]
          deny:
            - pkg: homecode/cmd
            - pkg: homecode/install
            - pkg: homecode/catalog
            - pkg: homecode/hardware
            - pkg: homecode/llama$
            - pkg: homecode/llama/cache
        personas:
          files: ["**/personas/**", "!$test"]
          deny: [{pkg: homecode/cmd}, {pkg: homecode/agent}]
        tools:
          files: ["**/tools/**", "!$test"]
          deny: [{pkg: homecode/cmd}, {pkg: homecode/agent}, {pkg: homecode/personas}]
        install:
          files: ["**/install/**", "!$test"]
          deny: [{pkg: homecode/cmd}, {pkg: homecode/agent}, {pkg: homecode/personas}, {pkg: homecode/tools}]
        catalog:
          files: ["**/catalog/**", "!$test"]
          deny: [{pkg: homecode/cmd}, {pkg: homecode/agent}, {pkg: homecode/personas}, {pkg: homecode/tools}, {pkg: homecode/install}]
        llama:
          files: ["**/llama/**", "!$test", "!**/llamatest/**"]
          deny: [{pkg: homecode/cmd}, {pkg: homecode/agent}, {pkg: homecode/personas}, {pkg: homecode/tools}, {pkg: homecode/install}, {pkg: homecode/catalog}]
        hardware:
          files: ["**/hardware/**", "!$test"]
          deny: [{pkg: homecode/}]
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: ^cmd/|_test\.go$|test/
        linters: [forbidigo]
formatters:
  enable: [gofmt]
