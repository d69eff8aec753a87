package tools

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

const grantsVersion = 1

// Grant lets calls of one tool run unasked: all of them, or those that match
// Prefix or Exact.
type Grant struct {
	Tool string `json:"tool"`
	// Prefix is the first words of a command, or a folder or URL and all below it.
	Prefix string `json:"prefix,omitempty"`
	Exact  string `json:"exact,omitempty"`
}

// ParseGrant reads TOOL or TOOL:PREFIX.
func ParseGrant(text string) (Grant, error) {
	tool, prefix, hasPrefix := strings.Cut(text, ":")
	grant := Grant{Tool: strings.TrimSpace(tool), Prefix: strings.TrimSpace(prefix)}
	if grant.Tool == "" || hasPrefix && grant.Prefix == "" {
		return Grant{}, fmt.Errorf("%q is not TOOL or TOOL:PREFIX", text)
	}
	return grant, nil
}

func (g Grant) String() string {
	switch {
	case g.Exact != "":
		return g.Tool + ", exactly: " + g.Exact
	case g.Prefix != "":
		return g.Tool + ":" + g.Prefix
	}
	return g.Tool
}

// names reports whether the grant is for the tool, or for the group that it belongs to.
func (g Grant) names(tool string) bool {
	return tool == g.Tool || strings.HasPrefix(tool, g.Tool+".")
}

func (g Grant) coversPart(part Part) bool {
	words := strings.Fields(g.Prefix)
	return len(words) > 0 && part.Key != "" && len(words) <= len(part.Words) && slices.Equal(words, part.Words[:len(words)])
}

// coversTarget takes a URL, a name, or an absolute path, for which resolve makes the prefix one too.
func (g Grant) coversTarget(target string, resolve func(string) string) bool {
	if g.Prefix != "" && filepath.IsAbs(target) {
		return Within(resolve(g.Prefix), target)
	}
	return Within(strings.TrimRight(g.Prefix, "/"), target)
}

// covers reports whether the grants together let an action run. A prefix must
// cover every part of a command, else every path that changes, else the target.
func covers(grants []Grant, tool string, action Action, resolve func(string) string) bool {
	grants = slices.DeleteFunc(slices.Clone(grants), func(g Grant) bool { return !g.names(tool) })
	if slices.ContainsFunc(grants, func(g Grant) bool { return g.Prefix == "" && (g.Exact == "" || g.Exact == action.Target) }) {
		return true
	}
	if len(action.Parts) > 0 {
		return eachCovered(grants, action.Parts, Grant.coversPart)
	}
	targets := action.Paths
	if len(targets) == 0 {
		targets = []string{action.Target}
	}
	return eachCovered(grants, targets, func(g Grant, target string) bool { return g.coversTarget(target, resolve) })
}

func eachCovered[T any](grants []Grant, items []T, covers func(Grant, T) bool) bool {
	for _, item := range items {
		if !slices.ContainsFunc(grants, func(g Grant) bool { return covers(g, item) }) {
			return false
		}
	}
	return len(items) > 0
}

// GrantFile is the path of a project's lasting grants. It is read for each
// question, so a grant that another homecode revokes stops at once.
type GrantFile string

type storedGrants struct {
	Version int     `json:"version"`
	Grants  []Grant `json:"grants"`
}

// List returns the grants, oldest first.
func (f GrantFile) List() ([]Grant, error) {
	data, err := os.ReadFile(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var stored storedGrants
	if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if err != nil {
		return nil, fmt.Errorf("read the grants in %s: %w", f, err)
	}
	if stored.Version != grantsVersion {
		return nil, fmt.Errorf("the grants in %s have format %d, which needs a newer homecode", f, stored.Version)
	}
	return stored.Grants, nil
}

// Add stores grants.
func (f GrantFile) Add(added ...Grant) error {
	return f.update(func(grants []Grant) []Grant { return append(without(grants, added), added...) })
}

// Revoke removes grants.
func (f GrantFile) Revoke(revoked ...Grant) error {
	return f.update(func(grants []Grant) []Grant { return without(grants, revoked) })
}

func without(grants, others []Grant) []Grant {
	return slices.DeleteFunc(grants, func(g Grant) bool { return slices.Contains(others, g) })
}

func (f GrantFile) update(change func([]Grant) []Grant) error {
	if err := os.MkdirAll(filepath.Dir(string(f)), 0o700); err != nil {
		return fmt.Errorf("save the grants: %w", err)
	}
	lock := flock.New(string(f) + ".lock")
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("lock the grants: %w", err)
	}
	defer lock.Close()
	grants, err := f.List()
	if err != nil {
		return err
	}
	data, err := json.MarshalIndent(storedGrants{Version: grantsVersion, Grants: change(grants)}, "", "  ")
	if err == nil {
		err = renameio.WriteFile(string(f), data, 0o600)
	}
	if err != nil {
		return fmt.Errorf("save the grants: %w", err)
	}
	return nil
}
