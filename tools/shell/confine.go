package shell

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"homecode/tools"
	"homecode/tools/shell/sandbox"
)

// layout is the part of the policy that is the same for every command.
type layout struct {
	temp  string
	rules sandbox.Policy
}

func (s *Shell) newLayout() layout {
	workspace := s.options.Workspace
	temps := []string{s.environ.get("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"}
	if temp := tools.Real(temps[0]); strings.HasPrefix(temp, "/private/var/folders/") {
		temps = append(temps, filepath.Dir(temp)+"/C") // Where macOS's compilers keep their caches.
	}
	temps = resolved(temps)
	l := layout{temp: temps[0]}
	closed := slices.Concat(workspace.Secret, workspace.Protected)
	for _, path := range slices.Concat(temps, s.caches()) {
		if !tools.WithinAny(closed, path) && !tools.Within(workspace.Project, path) {
			l.add(sandbox.Write, path)
		}
	}
	l.add(sandbox.Write, workspace.Writable)
	if workspace.Writable == workspace.Project {
		l.add(sandbox.Write, s.repository().outside(workspace.Project)...)
	} else {
		l.close(sandbox.Read, workspace.Project)
	}
	if workspace.Home != workspace.Writable {
		l.close(sandbox.Read, workspace.Home)
	}
	for _, dir := range resolved(filepath.SplitList(s.environ.get("PATH"))) {
		if !tools.Within(workspace.Project, dir) {
			l.close(sandbox.Read, dir)
		}
	}
	for _, path := range workspace.Protected {
		if l.rules.Access(path) == sandbox.Write {
			_ = os.MkdirAll(path, 0o700) // Linux can protect only what exists.
		}
	}
	l.close(sandbox.Read, workspace.Protected...)
	l.close(sandbox.None, workspace.Secret...)
	return l
}

func (l *layout) add(access sandbox.Access, paths ...string) {
	for _, path := range paths {
		l.rules = append(l.rules, sandbox.Rule{Path: path, Access: access})
	}
}

// close lowers the access to paths, and never opens one that lies in a secret.
func (l *layout) close(access sandbox.Access, paths ...string) {
	for _, path := range paths {
		if l.rules.Access(path) > access {
			l.add(access, path)
		}
	}
}

// caches returns the folders where build tools keep what they can fetch or
// build again. It makes those of installed tools, which could not do so themselves.
func (s *Shell) caches() []string {
	home, get := s.options.Workspace.Home, s.environ.get
	xdg := cmp.Or(get("XDG_CACHE_HOME"), home+"/.cache")
	cache, data := xdg, cmp.Or(get("XDG_DATA_HOME"), home+"/.local/share")
	if runtime.GOOS == "darwin" {
		cache, data = home+"/Library/Caches", home+"/Library"
	}
	gopath, _, _ := strings.Cut(cmp.Or(get("GOPATH"), home+"/go"), ":")
	cargo := cmp.Or(get("CARGO_HOME"), home+"/.cargo")
	gradle := below(cmp.Or(get("GRADLE_USER_HOME"), home+"/.gradle"), "caches daemon native wrapper notifications workers .tmp")
	byProgram := map[string][]string{
		"go":            {cmp.Or(get("GOCACHE"), cache+"/go-build"), gopath + "/pkg", get("GOMODCACHE"), get("GOTMPDIR")},
		"golangci-lint": {cmp.Or(get("GOLANGCI_LINT_CACHE"), cache+"/golangci-lint")},
		"staticcheck":   {cache + "/staticcheck"},
		"cargo":         {cargo + "/registry", cargo + "/git", get("CARGO_TARGET_DIR")},
		"npm":           {cmp.Or(get("npm_config_cache"), get("NPM_CONFIG_CACHE"), home+"/.npm"), cache + "/node-gyp"},
		"pnpm":          {data + "/pnpm/store", cache + "/pnpm"},
		"yarn":          {cmp.Or(get("YARN_CACHE_FOLDER"), cache+"/yarn"), home + "/.yarn/berry"},
		"bun":           {home + "/.bun/install/cache"},
		"deno":          {cmp.Or(get("DENO_DIR"), cache+"/deno")},
		"python3":       {cmp.Or(get("PIP_CACHE_DIR"), cache+"/pip")},
		"uv":            {cmp.Or(get("UV_CACHE_DIR"), xdg+"/uv")},
		"poetry":        {cache + "/pypoetry"},
		"mvn":           {home + "/.m2/repository"},
		"gradle":        gradle,
		"dotnet":        {home + "/.nuget/packages"},
		"composer":      {cache + "/composer"},
		"ccache":        {cmp.Or(get("CCACHE_DIR"), cache+"/ccache")},
		"sccache":       {cmp.Or(get("SCCACHE_DIR"), cache+"/sccache")},
		"zig":           {xdg + "/zig"},
		"bazel":         {xdg + "/bazel"},
		"swift":         {cache + "/org.swift.swiftpm"},
	}
	paths := below(cargo, ".package-cache .package-cache-mutate")
	for program, folders := range byProgram {
		// A project may bring the tool along, as with gradlew.
		if s.environ.lookPath(program) != "" || tools.Exists(filepath.Join(s.options.Workspace.Project, program+"w")) {
			for _, folder := range resolved(folders) {
				_ = os.MkdirAll(folder, 0o755) // The tool reports a cache that cannot be made.
			}
		}
		paths = append(paths, folders...)
	}
	return resolved(paths)
}

// policy returns the rules for the next command.
func (s *Shell) policy(onlyReads bool) sandbox.Policy {
	policy := slices.Clone(s.layout().rules)
	closed := s.repository().controls()
	if onlyReads {
		closed = []string{s.options.Workspace.Writable}
	}
	for _, path := range resolved(closed) {
		if policy.Access(path) == sandbox.Write {
			policy = append(policy, sandbox.Rule{Path: path, Access: sandbox.Read, Optional: true})
		}
	}
	return policy
}
