package main

import (
	"testing"

	"homecode/llama/chat/chattest"
)

func TestLisaLivesADayAndANight(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.withModel().Answer(func(chattest.Request) chattest.Reply {
		return chattest.Say("The moon pulls the sea.\nMORE: and the sun?")
	})
	u.pipe("/goal Why are there tides?\n/mem Owls hunt at dusk #birds\nhello\n", "lisa", "--fast", "--offline", "--cycles", "3").expect(0, "Why are there tides?")
	const mind = "~/.local/state/homecode/lisa/"
	contains(t, u.read(mind+"memories.md"), "#birds", "#thinking", "#diary")
	contains(t, u.read(mind+"dreams.md"), "The moon pulls the sea.")
}
