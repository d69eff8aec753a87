package workbench

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

const settingsVersion = 1

// settings holds what the user has chosen for this project alone.
type settings struct {
	Version int    `json:"version"`
	Check   string `json:"check,omitempty"`
}

func (w *Workbench) settingsFile() string { return filepath.Join(w.State, "settings.json") }

func (w *Workbench) settings() (settings, error) {
	stored := settings{Version: settingsVersion}
	data, err := os.ReadFile(w.settingsFile())
	if errors.Is(err, fs.ErrNotExist) {
		return stored, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if err == nil && stored.Version > settingsVersion {
		err = errors.New("it needs a newer homecode")
	}
	if err != nil {
		return stored, fmt.Errorf("read %s: %w", w.settingsFile(), err)
	}
	return stored, nil
}

// SaveCheck stores the project's check: a command, check.Off, or "" to go back to AGENT.md and detection.
func (w *Workbench) SaveCheck(command string) error {
	stored, err := w.settings()
	if err != nil {
		return err
	}
	stored.Check = command
	data, err := json.Marshal(stored)
	if err := errors.Join(err, os.MkdirAll(w.State, 0o700)); err != nil {
		return fmt.Errorf("save the check: %w", err)
	}
	return renameio.WriteFile(w.settingsFile(), data, 0o600)
}
