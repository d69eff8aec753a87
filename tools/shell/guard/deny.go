package guard

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"homecode/tools"
)

// deny applies the deny list to a program and its arguments.
func (g *guard) deny(name string, args []arg) {
	texts := textsOf(args)
	has := func(list string) bool { return anyOf(texts, list) }
	switch {
	case oneOf(name, "sudo sudoedit doas su pkexec run0"):
		g.forbid("Running as another user (" + name + ")")
	case oneOf(name, "shutdown reboot halt poweroff"), oneOf(name, "init telinit") && has("0 6"),
		oneOf(name, "systemctl loginctl launchctl") && has("poweroff reboot halt kexec soft-reboot"):
		g.forbid("Shutting down or restarting the machine")
	case strings.HasPrefix(name, "mkfs") || strings.HasPrefix(name, "newfs") || oneOf(name, "mke2fs mkswap mkdosfs mkntfs"),
		name == "diskutil" && len(texts) > 0 && oneOf(strings.ToLower(texts[0]), "erasedisk erasevolume partitiondisk zerodisk randomdisk secureerase reformat"):
		g.forbid("Making a file system")
	case name == "rm" && hasOption(texts, "rR", "recursive"), oneOf(name, "chmod chown chgrp") && hasOption(texts, "R", "recursive"):
		for _, a := range args {
			g.denyTree("Recursive "+name, a, name != "rm")
		}
	case name == "dd":
		for _, text := range texts {
			if path, writes := strings.CutPrefix(text, "of="); writes {
				g.denyDevice(path)
			}
		}
	case oneOf(name, "cp mv install rsync") && len(texts) > 0:
		g.denyDevice(texts[len(texts)-1])
	case oneOf(name, "tee shred wipefs blkdiscard truncate"), oneOf(name, "fdisk sfdisk sgdisk gdisk parted") && !has("-l --list -p print"):
		for _, text := range texts {
			g.denyDevice(text)
		}
	}
}

// hasOption reports whether one of the short options, or a long one however
// abbreviated, comes before "--".
func hasOption(args []string, short, long string) bool {
	for _, text := range args {
		if text == "--" {
			break
		}
		if name, isLong := strings.CutPrefix(text, "--"); isLong {
			name, _, _ = strings.Cut(name, "=")
			if slices.ContainsFunc(strings.Fields(long), func(full string) bool { return strings.HasPrefix(full, name) }) {
				return true
			}
		} else if strings.HasPrefix(text, "-") && strings.ContainsAny(text, short) {
			return true
		}
	}
	return false
}

// denyTree forbids what would go through all of /, the home folder or the project.
func (g *guard) denyTree(what string, a arg, followsLink bool) {
	if a.text == "" || strings.HasPrefix(a.text, "-") {
		return
	}
	path := g.resolve(a.text)
	if dir, name := filepath.Split(a.text); a.every {
		if path = g.resolve(dir); path == g.workspace.Project && !tools.Within(path, g.workspace.Home) {
			g.insist("It takes in everything in the project.")
			return
		}
	} else if !followsLink && name != "" {
		path = filepath.Join(g.resolve(dir), name)
	}
	if tools.Within(path, g.workspace.Home) || tools.Within(path, g.workspace.Project) {
		g.forbid(what + " of /, the home folder or the project's root")
	}
}

var diskName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^/dev/([shv]d[a-z]|xvd[a-z]|nvme\d|mmcblk\d|r?disk|loop\d|md\d|dm-\d|mapper/|nbd\d|sr\d)`)
})

func (g *guard) denyDevice(name string) {
	path := g.resolve(name)
	info, err := os.Stat(path)
	if diskName().MatchString(path) || err == nil && info.Mode().Type() == fs.ModeDevice {
		g.forbid("Writing to a block device")
	}
}
