// Package history keeps conversations: valid for the strictest chat template
// whatever interrupts them, and on disk as they grow.
package history

import (
	"slices"

	"homecode/llama/chat"
)

const (
	noResult = "No result: the turn was interrupted. The call may or may not have run."
	noReply  = "(stopped here)"
)

// Entry is a message, and what compaction must keep of it.
type Entry struct {
	chat.Message
	// Said holds the user's own words within the message.
	Said []string `json:"said,omitempty"`
	// Changed lists the project's files that were changed.
	Changed []string `json:"changed,omitempty"`
	// Digest marks a message that stands for earlier ones, and Summary is the model's part of it.
	Digest  bool   `json:"digest,omitempty"`
	Summary string `json:"summary,omitempty"`
}

// Conversation is the messages after the system prompt. Roles alternate and
// every call has one result. The zero value is kept in memory only.
type Conversation struct {
	entries []Entry
	file    *file
}

// Entries returns the conversation. The caller must not change it.
func (c *Conversation) Entries() []Entry { return c.entries }

// Add appends an entry, after whatever must come first to keep the
// conversation valid. An error means only that it is not on disk yet: the next
// change writes it again.
func (c *Conversation) Add(entry Entry) error {
	c.entries = Extend(c.entries, entry)
	return c.file.write(record{Entry: &entry})
}

// Replace swaps the whole conversation for a shorter one. The file keeps both.
func (c *Conversation) Replace(entries []Entry) error {
	c.entries = Extend(nil, entries...)
	return c.file.write(record{Replace: entries})
}

// Close finishes writing, and lets another homecode take the conversation up.
func (c *Conversation) Close() error { return c.file.close() }

// Extend appends entries as append does, inserting the results and replies
// that an interruption left out, and dropping results that answer no call.
func Extend(entries []Entry, added ...Entry) []Entry {
	for _, entry := range added {
		open := Unanswered(entries)
		if entry.Role == chat.ToolResult {
			if slices.ContainsFunc(open, func(call chat.Call) bool { return call.ID == entry.CallID }) {
				entries = append(entries, entry)
			}
			continue
		}
		for _, call := range open {
			entries = append(entries, Entry{Message: chat.Message{Role: chat.ToolResult, CallID: call.ID, Content: noResult}})
		}
		replyIsDue := len(entries) > 0 && entries[len(entries)-1].Role != chat.Assistant
		switch {
		case entry.Role == chat.User && replyIsDue:
			entries = append(entries, Entry{Message: chat.Message{Role: chat.Assistant, Content: noReply}})
		case entry.Role == chat.Assistant && !replyIsDue:
			entries = append(entries, Entry{Message: chat.Message{Role: chat.User, Content: "Go on."}})
		}
		entries = append(entries, entry)
	}
	return entries
}

// Unanswered returns the calls of the last reply that have no result yet.
func Unanswered(entries []Entry) []chat.Call {
	answered := map[string]bool{}
	for _, entry := range slices.Backward(entries) {
		if entry.Role != chat.ToolResult {
			return slices.DeleteFunc(slices.Clone(entry.Calls), func(call chat.Call) bool { return answered[call.ID] })
		}
		answered[entry.CallID] = true
	}
	return nil
}
