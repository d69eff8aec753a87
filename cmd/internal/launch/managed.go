package launch

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"homecode/catalog"
	"homecode/cmd/internal/config"
	"homecode/cmd/internal/ui"
	"homecode/llama"
	"homecode/llama/cache"
	"homecode/llama/chat"
)

// describeTries is how often a server may crash while it is being described.
const describeTries = 3

// managed is homecode's own llama-server.
type managed struct {
	*Setup
	conn  *llama.Conn
	cache *cache.Backend
	plan  catalog.Plan
	// displaced is the kept server that this run's flags have replaced. It comes back at the end.
	displaced *llama.Settings
	// known describes the server whose process is describedPID.
	known        chat.Info
	describedPID int
	client       atomic.Pointer[chat.Client]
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
	running, err := llama.Running(ctx, m.ServerDir())
	isUp := err == nil && running.State != llama.Failed
	if isUp && m.Config.Model == "" && m.Config.Context == 0 {
		return m.adopt(ctx, running)
	}
	ref, err := m.ChosenRef()
	if err != nil {
		return err
	}
	if isUp && running.Kept && !m.Keep && m.flagged() {
		m.displaced = &running.Settings
	}
	if err = m.run(ctx, ref); err == nil && ref == "" {
		m.warn(catalog.SavePlan(m.Config.Paths.PlanFile(), m.plan))
	}
	return err
}

// adopt goes on with the model that is running. After an upgrade it is planned
// again, since the new engine may name and see the GPUs differently.
func (m *managed) adopt(ctx context.Context, running llama.Status) error {
	ref := running.Settings.Model
	m.plan = catalog.Plan{Name: strings.TrimSuffix(filepath.Base(ref), ".gguf")}
	if chosen, err := catalog.LoadPlan(m.Config.Paths.PlanFile()); err == nil && chosen.Settings.Model == ref {
		m.plan, ref = chosen, chosen.Ref
	}
	if engine, _ := m.Engine(); engine.Server != "" && engine.Server != running.Server && len(running.Clients) == 0 {
		return m.run(ctx, ref)
	}
	return m.load(ctx, running.Server, running.Settings)
}

// flagged reports whether the model or the window is another for this run only.
func (m *managed) flagged() bool {
	stored, err := config.Load(m.Environ)
	return err == nil && (stored.Model != m.Config.Model || stored.Context != m.Config.Context)
}

// run starts a model by its saved plan. If there is none, or its GPU does not
// work, a fresh one takes its place. Only a first plan is saved stepped down.
func (m *managed) run(ctx context.Context, ref string) error {
	saved, wasSaved := m.SavedPlan(ref)
	if wasSaved {
		err := m.try(ctx, saved)
		var failed *llama.StartError
		if !errors.As(err, &failed) || failed.OutOfMemory || len(saved.Settings.Devices) == 0 {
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
	if err := m.try(ctx, fresh); err != nil {
		return err
	}
	// A GPU that is missing today, say until a reboot, must not be given up for good.
	lostGPU := fresh.missesGPU || wasSaved && len(m.plan.Settings.Devices) == 0
	if lostGPU {
		m.screen.Print(ui.Warning, "This run uses the CPU. homecode doctor says what is wrong with the GPU.")
	} else if m.conn.Status().Settings.Context == m.plan.Settings.Context { // else it is another homecode's plan that works
		m.warn(catalog.SavePlan(fresh.file, m.plan))
	}
	return nil
}

// try loads a plan, stepping it down for as long as memory runs out.
func (m *managed) try(ctx context.Context, planned Planned) error {
	m.Notice(planned.Notice)
	plan := planned.Plan
	if llama.Vacant(ctx, m.ServerDir()) { // else free memory says nothing
		plan = m.shrink(ctx, planned)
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
		err = m.conn.Reconfigure(ctx, settings)
		if errors.As(err, new(*llama.InUseError)) || err == nil && len(m.conn.Status().Clients) > 1 {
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
	for try := 1; ; try++ {
		if err := m.describe(ctx); !errors.Is(err, chat.ErrDropped) || try == describeTries {
			return m.known, err
		}
	}
}

// describe waits for the server, and asks what it runs if it is a new process.
func (m *managed) describe(ctx context.Context) error {
	endpoint, err := m.conn.Ready(ctx)
	status := m.conn.Status()
	if err != nil || status.PID == m.describedPID {
		return err
	}
	client := chat.New(endpoint)
	m.client.Store(client)
	known, err := client.Describe(ctx)
	if err == nil {
		known.Model, known.Window = m.plan.Name, status.Window
		m.known, m.describedPID = known, status.PID
	}
	return err
}

func (m *managed) chat(ctx context.Context, request chat.Request, emit func(chat.Delta)) (chat.Reply, error) {
	return m.cache.Chat(ctx, request, emit)
}

func (m *managed) count(ctx context.Context, request chat.Request) (int, error) {
	return m.client.Load().Count(ctx, request)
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
			return err
		}
		return errors.Join(err, m.conn.Reconfigure(context.WithoutCancel(ctx), settings))
	}
	m.displaced, m.describedPID = nil, 0
	if stored, err := config.Load(m.Environ); err == nil && stored.Model != "" { // it would beat the plan
		m.warn(config.Save(m.Config.Paths, "model", m.plan.Ref))
	}
	m.warn(catalog.SavePlan(m.Config.Paths.PlanFile(), m.plan))
	return nil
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
	if m.conn == nil {
		return
	}
	if m.displaced != nil {
		_ = m.conn.Reconfigure(context.Background(), *m.displaced) // refused if another homecode has joined meanwhile
	}
	m.conn.Close()
}
