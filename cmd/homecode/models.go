package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"homecode/catalog"
	"homecode/cmd/internal/config"
	"homecode/cmd/internal/ui"
)

// listedModel is a row of `models list`.
type listedModel struct {
	catalog.Model
	Fit     catalog.Fit `json:"fit"`
	Reason  string      `json:"reason"`
	Context int         `json:"context,omitempty"`
	// File is empty until the model is downloaded.
	File string `json:"file,omitempty"`
	// Chosen marks the model that a launch would use.
	Chosen bool `json:"chosen"`
}

func (a *app) modelsCommand() *cobra.Command {
	const listing = "List the catalog, rated for this machine"
	models := &cobra.Command{Use: "models", Short: listing, Args: takes(cobra.NoArgs), RunE: a.loaded(a.listModels)}
	var name string
	add := &cobra.Command{
		Use: "add REF", Short: "Add owner/repo[:quant] or a .gguf file to the catalog", Args: takes(cobra.ExactArgs(1)),
		RunE: a.loaded(func(_ *cobra.Command, args []string) error { return a.addModel(args[0], name) }),
	}
	add.Flags().StringVar(&name, "name", "", "the `NAME` to list it under")
	models.AddCommand(add,
		&cobra.Command{Use: "list", Short: listing, Args: takes(cobra.NoArgs), RunE: models.RunE},
		&cobra.Command{Use: "pull [REF]", Short: "Download a model, by default the one that a launch would use", Args: takes(cobra.MaximumNArgs(1)), RunE: a.loaded(a.pullModel)},
		&cobra.Command{Use: "rm REF", Short: "Delete a model's download, and its entry if you added it", Args: takes(cobra.ExactArgs(1)), RunE: a.loaded(a.removeModel)},
	)
	return models
}

func (a *app) listModels(command *cobra.Command, _ []string) error {
	setup := a.setup()
	diagnosis := setup.Diagnose(command.Context())
	ranked, err := setup.Candidates("", diagnosis.Machine)
	if err != nil {
		return err
	}
	chosen := cmp.Or(diagnosis.Model, &ranked[0])
	if !slices.ContainsFunc(ranked, func(rating catalog.Rating) bool { return rating.Model.Ref == chosen.Model.Ref }) {
		ranked = slices.Insert(ranked, 0, *chosen)
	}
	var listed []listedModel
	rows := [][]string{{"", "NAME", "SIZE", "FIT", "CONTEXT", "ON DISK", "FROM"}}
	for _, rating := range ranked {
		model := listedModel{rating.Model, rating.Fit, rating.Reason, rating.Context, setup.OnDisk(rating.Model), rating.Model.Ref == chosen.Model.Ref}
		listed = append(listed, model)
		rows = append(rows, []string{
			when(model.Chosen, "*"), model.Name, when(model.Size() > 0, ui.Size(model.Size())), string(model.Fit),
			when(model.Context > 0, fmt.Sprintf("%dk", model.Context>>10)), when(model.File != "", "yes"), model.Ref,
		})
	}
	why := chosen.Reason
	if plan := diagnosis.Plan; plan != nil {
		why = plan.Reason + "\n  Plan: " + describePlan(*plan, diagnosis.PlanSaved)
	}
	return a.print(listed, fmt.Sprintf("%s\n* %s: %s", table(rows), chosen.Model.Name, why))
}

func (a *app) pullModel(command *cobra.Command, args []string) error {
	model, file, err := a.setup().Pull(command.Context(), cmp.Or(args...))
	if err != nil {
		return err
	}
	return a.print(map[string]string{"name": model.Name, "ref": model.Ref, "file": file}, model.Name+" is at "+file)
}

func (a *app) resolveModel(ref string) (catalog.Model, error) {
	models, err := a.setup().Catalog()
	if err != nil {
		return catalog.Model{}, err
	}
	return models.Resolve(ref)
}

func (a *app) editCatalog(edit func(text string) (string, error)) error {
	return config.EditFile(a.config.Paths, a.config.Paths.ModelsFile(), edit)
}

func (a *app) addModel(ref, name string) error {
	model, err := a.resolveModel(ref)
	if err != nil {
		return err
	}
	model.Name = cmp.Or(name, model.Name)
	if err := a.editCatalog(func(text string) (string, error) { return catalog.AddEntry(text, model) }); err != nil {
		return err
	}
	return a.print(model, fmt.Sprintf("Added %s. Use it with --model %[1]s, or /model in the REPL.", model.Name))
}

// removeModel never deletes a file that the user put on disk themselves.
func (a *app) removeModel(_ *cobra.Command, args []string) error {
	model, err := a.resolveModel(args[0])
	if err != nil { // its file may have gone
		if a.editCatalog(func(text string) (string, error) { return catalog.RemoveEntry(text, args[0]) }) != nil {
			return err
		}
		return a.print(map[string]any{"name": args[0], "freed": 0}, "Removed "+args[0]+" from the catalog.")
	}
	var freed int64
	setup := a.setup()
	if model.Path == "" && setup.OnDisk(model) != "" {
		if freed, err = setup.Hub().Remove(model.Repo, model.Quant); err != nil {
			return err
		}
	} else if !model.User {
		return errors.New(model.Name + " is neither downloaded nor an entry of yours, so there is nothing to remove")
	}
	if model.User {
		if err := a.editCatalog(func(text string) (string, error) { return catalog.RemoveEntry(text, model.Name) }); err != nil {
			return err
		}
	}
	return a.print(map[string]any{"name": model.Name, "freed": freed}, fmt.Sprintf("Removed %s, which frees %s.", model.Name, ui.Size(freed)))
}
