package llama

import (
	"time"
)

// yieldGrace is how long a background holder has to give up its slot. It takes
// longer only when it is suspended.
const yieldGrace = 2 * time.Second

// slot is the keeper's record of one of the server's slots.
type slot struct {
	holder   *peer
	yielding bool
	// client and topic are those of the latest lease, and released its end.
	client, topic string
	released      time.Time
}

// grantLeases serves waiting users in order of arrival, and then background work.
func (k *keeper) grantLeases() {
	users := 0
	for _, background := range []bool{false, true} {
		for _, p := range k.peers {
			if p.waiting && p.Op == opLease && p.Want.Background == background && !k.grant(p) && !background {
				users++
			}
		}
	}
	for i := range k.slots {
		if s := &k.slots[i]; users > 0 && s.holder != nil && s.holder.Want.Background {
			users--
			if holder := s.holder; !s.yielding {
				s.yielding = true
				k.answer(holder, response{})
				time.AfterFunc(yieldGrace, func() { holder.Close() })
			}
		}
	}
}

// grant gives p the free slot that it last used for its topic, else the one unused longest.
func (k *keeper) grant(p *peer) bool {
	best := -1
	for i, s := range k.slots {
		if s.holder != nil {
			continue
		}
		if s.client == p.Client && s.topic == p.Want.Topic {
			best = i
			break
		}
		if best < 0 || s.released.Before(k.slots[best].released) {
			best = i
		}
	}
	if best < 0 {
		return false
	}
	grant := Grant{Slot: best, Epoch: k.started.UnixNano(), Last: k.lastUse(k.slots[best], p)}
	k.slots[best] = slot{holder: p, client: p.Client, topic: p.Want.Topic}
	k.answer(p, response{Grant: grant})
	return true
}

func (k *keeper) lastUse(s slot, p *peer) Use {
	switch {
	case s.client == "" && !k.kept && k.command.Address == "": // else other programs may have used it
		return Unused
	case s.client == p.Client:
		return UsedByMe
	case len(k.clients(s.client)) < len(k.clients("")):
		return UsedByOther
	default:
		return Abandoned
	}
}

func (k *keeper) release(p *peer) {
	for i := range k.slots {
		if s := &k.slots[i]; s.holder == p {
			s.holder, s.yielding, s.released = nil, false, time.Now()
		}
	}
}
