package launch

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"homecode/catalog"
	"homecode/cmd/internal/config"
	"homecode/cmd/internal/ui"
	"homecode/hardware"
	"homecode/llama"
	"homecode/llama/cache"
	"homecode/llama/chat"
)

// managed is homecode's own llama-server.
type managed struct {
	*Setup
	conn  *llama.Conn
	cache *cache.Backend
	plan  catalog.Plan
	// known describes the server whose process is describedPID.
	known        chat.Info
	describedPID int
	client       *chat.Client
}

// attach joins the running server, or starts one, fetching what that takes.
func (s *Setup) attach(ctx context.Context) (link, error) {
	m := &managed{Setup: s}
	err := m.start(ctx)
	if err != nil {
		m.close()
		return nil, err
	}
	return m, nil
}

func (m *managed) start(ctx context.Context) error {
	ref, err := m.ChosenRef()
	if err != nil {
		return err
	}
	if m.Config.Model == "" && m.Config.Context == 0 {
		if status, err := llama.Running(ctx, m.ServerDir()); err == nil && status.State != llama.Failed {
			m.plan = catalog.Plan{Name: strings.TrimSuffix(filepath.Base(status.Settings.Model), ".gguf")}
			if saved, ok := m.SavedPlan(ref); ok && saved.Settings.Model == status.Settings.Model {
				m.plan = saved.Plan
			}
			return m.load(ctx, status.Server, status.Settings)
		}
	}
	if err := m.run(ctx, ref); err != nil || ref != "" {
		return err
	}
	return catalog.SavePlan(m.Config.Paths.PlanFile(), m.plan)
}

// run starts a model by its saved plan. If there is none, or it no longer
// works on this machine, a fresh one takes its place.
func (m *managed) run(ctx context.Context, ref string) error {
	if saved, ok := m.SavedPlan(ref); ok {
		err := m.try(ctx, saved)
		var failed *llama.StartError
		if !errors.As(err, &failed) || len(saved.Settings.Devices) == 0 {
			return err
		}
		m.Notice("The saved launch plan did not work (" + failed.Cause + "), so homecode plans again.")
	}
	fresh, err := m.freshPlan(ctx, ref)
	if err != nil {
		return err
	}
	if !fresh.Fits {
		m.screen.Print(ui.Warning, fresh.Reason)
	}
	m.Notice(fresh.Notice)
	if err := m.try(ctx, fresh); err != nil {
		return err
	}
	if err := catalog.SavePlan(m.planFile(m.plan.Ref, fresh.Engine), m.plan); err != nil {
		m.screen.Print(ui.Warning, err.Error())
	}
	return nil
}

// try loads a plan, stepping it down for as long as memory runs out.
func (m *managed) try(ctx context.Context, planned Planned) error {
	plan := planned.Plan
	if _, err := llama.Running(ctx, m.ServerDir()); err != nil { // else free memory says nothing
		var notice string
		plan, notice = plan.Shrink(hardware.FreeRAM())
		m.Notice(notice)
	}
	for {
		m.plan = plan
		err := m.load(ctx, planned.Engine.Server, plan.Settings)
		smaller, what, exists := plan.StepDown()
		if !errors.Is(err, llama.ErrOutOfMemory) || !exists {
			return err
		}
		m.screen.Print(ui.Warning, fmt.Sprintf("%s ran out of memory while loading. Trying again with %s.", plan.Name, what))
		plan = smaller
	}
}

// load waits until the server runs with the settings. One that already runs
// the same model is shared as it is, unless the user asked for something else.
func (m *managed) load(ctx context.Context, server string, settings llama.Settings) (err error) {
	defer m.wait("Loading " + m.plan.Name)()
	if m.conn != nil {
		err = m.conn.Reconfigure(ctx, settings)
	} else if err = m.join(ctx, server, settings); err == nil && m.differs(m.conn.Status(), settings) {
		var inUse *llama.InUseError
		if err = m.conn.Reconfigure(ctx, settings); errors.As(err, &inUse) {
			m.Notice("Another homecode is using the server, so its context size and flags stay as they are.")
			err = nil
		}
	}
	if err == nil {
		_, err = m.conn.Ready(ctx)
	}
	return err
}

func (m *managed) differs(running llama.Status, settings llama.Settings) bool {
	return m.Config.Context != 0 && running.Settings.Context != settings.Context ||
		len(m.Config.ModelParams) > 0 && !slices.Equal(running.Extra, m.Config.ModelParams)
}

func (m *managed) join(ctx context.Context, server string, settings llama.Settings) (err error) {
	paths := m.Config.Paths
	if err := paths.CreatePrivate(); err != nil {
		return err
	}
	if m.Config.CacheBytes == 0 {
		paths.Cache = ""
	}
	m.conn, err = llama.Attach(ctx, llama.Config{
		Dir: m.ServerDir(), Log: paths.Log, CacheDir: paths.Cache, Keeper: m.Keeper, Environ: m.Environ,
		Server: server, Settings: settings, Extra: m.Config.ModelParams, Keep: m.Keep, Name: m.Name,
	})
	if err == nil {
		m.cache = cache.New(m.conn, m.Config.CacheBytes)
	}
	return err
}

func (m *managed) info(ctx context.Context) (chat.Info, error) {
	if m.conn.Status().State != llama.Serving {
		defer m.wait("Restarting " + m.plan.Name)()
	}
	endpoint, err := m.conn.Ready(ctx)
	if status := m.conn.Status(); err == nil && status.PID != m.describedPID {
		m.client = chat.New(endpoint)
		if m.known, err = m.client.Describe(ctx); err == nil {
			m.known.Model, m.known.Window, m.describedPID = m.plan.Name, status.Window, status.PID
		}
	}
	return m.known, err
}

func (m *managed) chat(ctx context.Context, request chat.Request, emit func(chat.Delta)) (chat.Reply, error) {
	return m.cache.Chat(ctx, request, emit)
}

func (m *managed) count(ctx context.Context, request chat.Request) (int, error) {
	return m.client.Count(ctx, request)
}

// switchModel makes another model the user's choice. If that does not start, the earlier one comes back.
func (m *managed) switchModel(ctx context.Context, ref string) (err error) {
	if ref == "" {
		if ref, err = m.pick(ctx); err != nil {
			return err
		}
	}
	earlier, wasRunning := m.plan, m.conn != nil
	var settings llama.Settings
	if wasRunning {
		settings = m.conn.Status().Settings
	}
	if err := m.run(ctx, ref); err != nil {
		if m.plan = earlier; !wasRunning {
			m.close()
		} else if status := m.conn.Status(); status.Settings.Model != settings.Model || status.State == llama.Failed {
			return errors.Join(err, m.conn.Reconfigure(context.WithoutCancel(ctx), settings))
		}
		return err
	}
	if stored, err := config.Load(m.Environ); err == nil && stored.Model != "" { // it would beat the plan
		if err := config.Save(m.Config.Paths, "model", m.plan.Ref); err != nil {
			return err
		}
	}
	return catalog.SavePlan(m.Config.Paths.PlanFile(), m.plan)
}

func (m *managed) pick(ctx context.Context) (string, error) {
	engine, err := m.Engine()
	if err != nil {
		return "", err
	}
	ranked, err := m.Candidates("", m.Machine(ctx, engine))
	if err != nil {
		return "", err
	}
	options := make([]string, len(ranked))
	for i, rating := range ranked {
		where := ui.Size(rating.Model.Size()) + " to download"
		if rating.Model.Ref == m.plan.Ref {
			where = "in use"
		} else if m.OnDisk(rating.Model) != "" {
			where = "on disk"
		}
		options[i] = fmt.Sprintf("%s (%s; %s)", rating.Model.Name, rating.Fit, where)
	}
	chosen, err := m.screen.Choose(ctx, "Which model?", options)
	if errors.Is(err, ui.ErrNoTerminal) {
		return "", errors.New("name one of:\n" + strings.Join(options, "\n"))
	}
	if err != nil {
		return "", err
	}
	return ranked[chosen].Model.Ref, nil
}

func (m *managed) close() {
	if m.cache != nil {
		m.cache.Close()
	}
	if m.client != nil {
		m.client.Close()
	}
	if m.conn != nil {
		m.conn.Close()
	}
}
