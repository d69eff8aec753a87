package lisa

import "time"

// rhythm is the length of her days, nights and pauses.
type rhythm struct {
	cyclesADay, dreamsANight int
	// The pauses after each kind of thing.
	cycle, reply, idle, unreachable time.Duration
	// slowest is the most by which solitude multiplies a pause.
	slowest int
}

func newRhythm(fast bool) rhythm {
	if fast {
		return rhythm{3, 3, 200 * time.Millisecond, time.Second, time.Second, time.Second, 1}
	}
	return rhythm{10, 8, 3 * time.Second, 15 * time.Second, 30 * time.Second, 20 * time.Second, 20}
}

const (
	temperature = 0.8
	// solitude is the silence that adds one more multiple to her pauses.
	solitude = time.Hour
	// afterTyping lets a line that was just sent arrive before she starts something else.
	afterTyping = 500 * time.Millisecond
	// offlineFor is how long she leaves look-ups alone after finding no network.
	offlineFor = 10 * time.Minute

	gatherSteps   = 4
	thinkSteps    = 6
	exchangesSeen = 4
	maxRemarks    = 3

	maxOpenGoals    = 7
	maxPasses       = 4
	maxSilentPasses = 2
	recentQuestions = 15
	// repeatPercent is the share of its words by which a question repeats another.
	repeatPercent = 60
	// keptFinished is how many finished goals or asks stay in their file.
	keptFinished = 100

	maxAsks     = 8
	askGap      = 3
	maxAskTries = 3

	diarySeen    = 5
	recalled     = 3
	wanderNewest = 3
	wanderRandom = 5
	daySeen      = 8

	dreamSources  = 3
	dreamsAvoided = 2
	dreamsKept    = 10
	mergeClosest  = 6
	// mergePercent is the share of the shorter one's words that two memories need in common to be merged.
	mergePercent = 60

	// Lengths in words.
	dreamWords    = 150
	memoryWords   = 80
	thoughtWords  = 45
	diaryWords    = 60
	questionWords = 40
	titleWords    = 6

	// Lengths in tokens, beside any thinking budget.
	replyTokens = 600
	passTokens  = 300

	// lookupBytes bounds what she reads of a page.
	lookupBytes = 2000
)
