package eval

import "math"

// Summary adds up results. Total leaves out the skipped.
type Summary struct {
	Passed  int `json:"passed"`
	Total   int `json:"total"`
	Skipped int `json:"skipped"`
	// Interval is the 95% Wilson interval of the share solved.
	Interval  [2]float64 `json:"interval"`
	PerMinute float64    `json:"solved_per_minute"`
	Cost
}

// Summarize adds up results.
func Summarize(results []Result) Summary {
	sum, tasks := Summary{Cost: Cost{Fired: map[string]int{}}}, map[string]bool{}
	for _, result := range results {
		if result.Skipped {
			sum.Skipped++
			continue
		}
		if sum.Total++; result.Passed {
			sum.Passed++
		}
		tasks[result.Task] = true
		sum.Seconds += result.Seconds
		sum.PromptTokens += result.PromptTokens
		sum.CachedTokens += result.CachedTokens
		sum.CompletionTokens += result.CompletionTokens
		for name, times := range result.Fired {
			sum.Fired[name] += times
		}
	}
	sum.Seconds, sum.Interval = rounded(sum.Seconds), [2]float64{0, 1}
	if sum.Total > 0 { // Runs of one task are not independent, so repeats do not narrow the interval.
		sum.Interval = wilson(float64(sum.Passed)/float64(sum.Total), float64(len(tasks)))
	}
	if sum.Seconds > 0 {
		sum.PerMinute = rounded(float64(sum.Passed) * 60 / sum.Seconds)
	}
	return sum
}

func wilson(share, trials float64) [2]float64 {
	const z = 1.959964
	centre, scale := share+z*z/(2*trials), 1+z*z/trials
	spread := z * math.Sqrt(share*(1-share)/trials+z*z/(4*trials*trials))
	return [2]float64{rounded(max(centre-spread, 0) / scale), rounded((centre + spread) / scale)}
}

func rounded(value float64) float64 { return math.Round(value*1000) / 1000 }
