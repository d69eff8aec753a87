package catalog

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

const planVersion = 1

// ErrNewerPlan means that a later release saved the plan. It is left untouched.
var ErrNewerPlan = errors.New("it is from a newer homecode; run homecode --update")

type savedPlan struct {
	Version int  `json:"version"`
	Plan    Plan `json:"plan"`
}

// SavePlan stores a plan that has worked, atomically. A plan that was shrunk
// for one run is stored as it was before.
func SavePlan(path string, plan Plan) error {
	if plan.usual != nil {
		plan = *plan.usual
	}
	if _, err := LoadPlan(path); errors.Is(err, ErrNewerPlan) {
		return err
	}
	content, err := json.MarshalIndent(savedPlan{planVersion, plan}, "", "  ")
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err == nil {
		err = renameio.WriteFile(path, append(content, '\n'), 0o600)
	}
	if err != nil {
		return fmt.Errorf("save launch plan: %w", err)
	}
	return nil
}

// LoadPlan reads a saved plan. With none, the error is fs.ErrNotExist.
func LoadPlan(path string) (Plan, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return Plan{}, fmt.Errorf("load launch plan: %w", err)
	}
	var saved savedPlan
	err = json.Unmarshal(content, &saved)
	switch plan := saved.Plan; {
	case saved.Version > planVersion:
		err = ErrNewerPlan
	case err != nil:
	case plan.Ref == "" || plan.Settings.Model == "" || plan.Settings.Context < 1 || plan.Settings.Slots < 1:
		err = errors.New("it is incomplete")
	default:
		err = plan.Shape.check()
	}
	if err != nil {
		return Plan{}, fmt.Errorf("load launch plan %s: %w", path, err)
	}
	return saved.Plan, nil
}

// Stale reports whether a file of the model has changed or gone since the plan
// was made. The model is still the user's choice: plan again for Ref.
func (p Plan) Stale() bool {
	for _, file := range p.Shape.Files {
		if now, err := statFile(file.Path); err != nil || now != file {
			return true
		}
	}
	return false
}
