package code

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"homecode/tools"
)

func TestTheUsersNewestPythonHasTheLastWord(t *testing.T) {
	home := tools.Real(t.TempDir())
	for folder, verdict := range map[string]string{
		".pyenv/versions/3.9.18":                      "9 1 old",
		".pyenv/versions/pypy3.999":                   "999 1 other",
		".local/share/uv/python/cpython-3.99.1-linux": "99 1 from uv",
	} {
		bin := filepath.Join(home, folder, "bin")
		if err := errors.Join(os.MkdirAll(bin, 0o700), os.WriteFile(bin+"/python3", []byte("#!/bin/sh\necho "+verdict), 0o700)); err != nil {
			t.Fatal(err)
		}
	}
	for project, consulted := range map[string]bool{home + "/project": true, home: false} {
		got := Check(WithWorkspace(t.Context(), tools.Workspace{Home: home, Project: project}), "a.py", []byte("def f(:\n"))
		if (len(got) == 1 && got[0].Message == "from uv") != consulted {
			t.Errorf("in %s: got %+v", project, got)
		}
	}
}

func TestWhatAnOldPythonCannotJudge(t *testing.T) {
	for line, message := range map[string]string{
		"x = a[y := 1]": "invalid syntax", "for x in *a, *b:": "invalid syntax", "match x:": "invalid syntax",
		"async def f():": "asynchronous comprehension outside of an asynchronous function",
	} {
		if f := fatalFault(1, message); !mayBeNewer([]byte(line), f, 8) || mayBeNewer([]byte(line), f, 15) {
			t.Errorf("%q must be doubted under Python 3.8 alone", line)
		}
	}
}
