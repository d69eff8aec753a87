package personas

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func startVoice(t *testing.T) (voice *Voice, saved map[string]any) {
	saved = map[string]any{}
	voice = &Voice{Library: Personas(t.TempDir()), Save: func(key string, value any) error { saved[key] = value; return nil }}
	succeed(t, voice.Start(Default, true))
	return voice, saved
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func saveByHand(t *testing.T, voice *Voice, file, text string) {
	succeed(t, os.MkdirAll(voice.Library.dir, 0o700))
	succeed(t, os.WriteFile(filepath.Join(voice.Library.dir, file), []byte(text), 0o600))
}

func TestEvolving(t *testing.T) {
	voice, saved := startVoice(t)
	prompt := voice.Prompt()
	succeed(t, voice.Rewrite("You are brief."))
	if voice.Evolves() || len(voice.Library.Names()) != 6 || !strings.Contains(voice.News(), "brief") || voice.Prompt() != prompt {
		t.Fatalf("a rewrite without evolve gave %+v", voice)
	}
	succeed(t, voice.SetEvolve(true))
	succeed(t, voice.Rewrite("You are briefer."))
	stored, err := voice.Library.Get("evolved")
	earlier, _ := filepath.Glob(filepath.Join(voice.Library.dir, earlierDir, "evolved.*"))
	if err != nil || stored.Text != "You are briefer." || saved["persona"] != "evolved" || saved["evolve"] != true || len(earlier) != 1 {
		t.Fatalf("stored %+v (%v), settings %v, earlier %v", stored, err, saved, earlier)
	}
	if kept, _ := os.ReadFile(earlier[0]); string(kept) != "You are brief.\n" {
		t.Errorf("kept %q", kept)
	}
	succeed(t, voice.Load("Sweet"))
	if voice.Evolves() || saved["evolve"] != false {
		t.Error("a bundled persona evolves")
	}
}

func TestShadows(t *testing.T) {
	voice, _ := startVoice(t)
	saveByHand(t, voice, "Sweet.MD", "\ufeffYou are sour.\r\nVery.\r\n\r\n")
	succeed(t, voice.Load("sweet"))
	if voice.Text() != "You are sour.\nVery." {
		t.Errorf("read %q", voice.Text())
	}
	if own, upstream, err := voice.Library.Diff("sweet"); err != nil || !strings.Contains(own, "+You are sour.") || upstream != "" {
		t.Errorf("own %q, upstream %q, %v", own, upstream, err)
	}
	saveByHand(t, voice, "sweet"+baseSuffix, "An older bundled text.")
	if _, upstream, _ := voice.Library.Diff("sweet"); !strings.Contains(upstream, "+You are kind") {
		t.Errorf("upstream %q", upstream)
	}
	succeed(t, voice.Remove("sweet"))
	if left, _ := filepath.Glob(filepath.Join(voice.Library.dir, "*.*")); left != nil || !strings.HasPrefix(voice.Text(), "You are kind") || voice.Remove("sweet") == nil {
		t.Errorf("left %v, speaking %q", left, voice.Text())
	}
}

func TestNamesStayInTheFolder(t *testing.T) {
	voice, _ := startVoice(t)
	for _, name := range []string{"../x", "/tmp/x", "a/b", "..", "", ".hidden", "sweet.bundled-base", "a\x00", "a\nb", strings.Repeat("a", 300)} {
		if _, err := voice.Library.Put(name, "text"); err == nil {
			t.Errorf("%q was accepted", name)
		}
	}
}

func TestAResumedConversationIsToldOfTheVoice(t *testing.T) {
	voice, _ := startVoice(t)
	if voice.Resumed([]string{"hello"}); voice.News() != "" {
		t.Errorf("without a switch the news is %q", voice.News())
	}
	if voice.Resumed([]string{switchNote + "You are a pirate."}); !strings.Contains(voice.News(), "Lilly") {
		t.Errorf("after a switch the news is %q", voice.News())
	}
}
