package sandbox_test

import (
	"slices"
	"strings"
	"testing"

	"homecode/tools/shell/sandbox"
)

const odd = `/tmp/a") (allow default) ;`

func policy() sandbox.Policy {
	return sandbox.Policy{
		{Path: odd + "/state/role", Access: sandbox.Write},
		{Path: odd + "/state", Access: sandbox.Write},
		{Path: odd + "/state", Access: sandbox.None},
		{Path: "/tmp/hooks", Access: sandbox.Read, Optional: true},
		{Path: "/usr/bin", Access: sandbox.Read},
		{Path: "/tmp", Access: sandbox.Write},
	}
}

func TestDeepestThenStrictestRuleDecides(t *testing.T) {
	for path, want := range map[string]sandbox.Access{"/etc": sandbox.Read, "/tmp/x": sandbox.Write, "/tmpx": sandbox.Read,
		odd + "/state/x": sandbox.None, odd + "/state/role/x": sandbox.Write, "/tmp/hooks/x": sandbox.Read} {
		if got := policy().Access(path); got != want {
			t.Errorf("%s: got %d, want %d", path, got, want)
		}
	}
}

func TestSeatbeltTakesPathsAsParametersOutermostFirst(t *testing.T) {
	args := policy().Seatbelt()
	wantArgs := []string{"-D", "P0=/tmp", "-D", "P1=" + odd + "/state", "-D", "P2=" + odd + "/state/role", "-D", "P3=/tmp/hooks",
		"-D", "P4=/tmp", "-D", "P5=" + odd, "-p"}
	if !slices.Equal(args[:len(args)-1], wantArgs) {
		t.Errorf("got %q", args)
	}
	const wantRules = `(allow file-read-data file-write* (subpath (param "P0")))
(deny file-read-data file-write* (subpath (param "P1")))
(allow file-read-data file-write* (subpath (param "P2")))
(allow file-read-data (subpath (param "P3")))
(deny file-write* (subpath (param "P3")))
(deny file-write-unlink (literal (param "P4")))
(deny file-write-unlink (literal (param "P5")))
`
	profile := args[len(args)-1]
	if !strings.HasPrefix(profile, "(version 1)\n(allow default)\n(deny file-write*)\n") || !strings.HasSuffix(profile, wantRules) || strings.Contains(profile, "/tmp") {
		t.Error(profile)
	}
}
