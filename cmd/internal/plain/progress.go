package plain

import (
	"time"

	"github.com/schollz/progressbar/v3"

	"homecode/cmd/internal/ui"
)

// How often a download is reported, as a bar and as a line in a log.
const (
	barInterval  = 100 * time.Millisecond
	lineInterval = 10 * time.Second
)

// Progress implements ui.Screen.
func (s *Screen) Progress(progress ui.Progress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, before := time.Now(), s.meter.Progress
	if progress == before {
		return
	}
	if s.meter.Set(progress, now) {
		s.clearBar()
		s.bar, s.reported = nil, time.Time{}
	}
	if progress.Label != before.Label && progress.Label != "" {
		s.write(ui.Notice, progress.Label)
	}
	switch waited := now.Sub(s.reported); {
	case progress.Total <= 0:
		return
	case progress.Done >= progress.Total, !s.options.ErrIsTerminal && waited >= lineInterval:
		s.write(ui.Notice, "  "+s.meter.Figures(now))
		s.bar = nil
	case s.options.ErrIsTerminal && waited >= barInterval:
		s.drawBar(now)
	default:
		return
	}
	s.reported = now
}

// drawBar takes its figures from the meter, since the bar's own would count a
// resumed download's old bytes as speed. A bar that cannot be drawn stops nothing.
func (s *Screen) drawBar(now time.Time) {
	if s.bar == nil {
		s.bar = progressbar.NewOptions64(s.meter.Total,
			progressbar.OptionSetWriter(s.options.Err),
			progressbar.OptionSetWidth(10),
			progressbar.OptionSetPredictTime(false),
			progressbar.OptionSetElapsedTime(false),
			progressbar.OptionShowDescriptionAtLineEnd())
	}
	_ = s.bar.Set64(s.meter.Done)
	s.bar.Describe(s.meter.Figures(now))
}

func (s *Screen) clearBar() {
	if s.bar != nil {
		_ = s.bar.Clear()
	}
}
