package editor

import (
	"math/rand/v2"
	"strings"
	"testing"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
)

func TestViewShowsAllWithinTheWidth(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pieces := []string{"a", "word", " ", "\n", "日本", "🎉", "e\u0301", "\t", strings.Repeat("x", 30)}
	squeeze := strings.NewReplacer(" ", "", "\n", "", "\t", "")
	for range 300 {
		var e Editor
		for range random.IntN(40) {
			e.Type(pieces[random.IntN(len(pieces))])
			if random.IntN(4) == 0 {
				e.Key(tea.KeyMsg{Type: tea.KeyLeft})
			}
		}
		width := 6 + random.IntN(30)
		rows, cursor := e.View(width, 1000)
		if got, want := squeeze.Replace(strings.Join(rows, "")), squeeze.Replace(e.Text()); got != want {
			t.Fatalf("shown %q, want %q", got, want)
		}
		for _, row := range rows {
			if ansi.StringWidth(row) > width || cursor.Column >= width {
				t.Fatalf("row %q or cursor %v is past width %d", row, cursor, width)
			}
		}
		if few, at := e.View(width, 3); len(few) > 3 || few[at.Row] != rows[cursor.Row] {
			t.Fatalf("a short view %q lost the cursor's row %q", few, rows[cursor.Row])
		}
	}
}
