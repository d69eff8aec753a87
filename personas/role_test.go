package personas

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func readRole(t *testing.T, text string) (Role, error) {
	t.Helper()
	roles := Roles(t.TempDir())
	if err := os.Mkdir(roles.dir, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(roles.dir, "Coder.md"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return roles.Role("coder", []string{"read_file", "grep", "bash"})
}

func TestRoleReadsAsPeopleWriteIt(t *testing.T) {
	want := Role{Name: "coder", Prompt: "Review.\nBriefly.", Tools: []string{"read_file", "grep"}, Writes: "docs", Reads: Project}
	for _, text := range []string{
		"---\ntools: read_file, grep\nwrites: docs\n---\nReview.\nBriefly.\n",
		"\ufeff\r\n--- \r\nTools: [Read_File, grep]\r\n\r\nWrites: docs/\r\n---\r\n\r\nReview.\r\nBriefly.",
		"---\n# mine\ntools:\n\t- read_file\n\t- grep\nwrites: \"./docs\"\n---\nReview.\nBriefly.",
		"---\ntools:\u00a0read_file,\u00a0grep\nwrites:\u00a0docs\n---\nReview.\nBriefly.",
	} {
		if got, err := readRole(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
}

func TestABadRoleNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"---\nwrites: own\ntools:\n  - grep\n  - read_fil\n---\nWork.": `line 5: unknown tool "read_fil"; did you mean read_file?`,
		"\n\n---\ntools: teleport\n---\nWork.":                         `line 4: unknown tool "teleport"`,
		"---\ntool: grep\n---\nWork.":                                  `line 2: unknown setting "tool"`,
		"---\nwrites: ../up\n---\nWork.":                               "line 2: writes is",
		"---\nwrites: ~/notes\n---\nWork.":                             "line 2: writes is",
		"---\nwrites: none\nWrites: project\n---\nWork.":               "line 3: writes is set twice",
		"---\nreads: all\n---\nWork.":                                  "line 2: reads is",
		"---\nguide: /etc/passwd\n---\nWork.":                          "line 2: guide is",
		"---\ntools: grep\n---\n":                                      "line 3: the job description is missing",
		"Work.":                                                        "line 1: a role starts with",
	} {
		if _, err := readRole(t, text); err == nil || !strings.Contains(err.Error(), "Coder.md, "+want) {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}
