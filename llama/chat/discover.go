package chat

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"
)

const scanTimeout = 1500 * time.Millisecond

// Found is a server that answers on this machine.
type Found struct {
	URL string `json:"url"`
	Info
}

// MarshalJSON gives the kind by name, since llama-server's is otherwise empty.
func (f Found) MarshalJSON() ([]byte, error) {
	type plain Found
	f.Kind = Kind(f.Kind.String())
	return json.Marshal(plain(f))
}

// UsualPorts returns the ports on which local model servers listen by default.
func UsualPorts() []int {
	ports := []int{11434, 1234, 8080, 9931, 8000, 5001, 4891}
	for port := 18080; port <= 18099; port++ {
		ports = append(ports, port)
	}
	return ports
}

// Scan asks each loopback port for its models, and sends nothing else: no key and no code.
func Scan(ctx context.Context, ports []int) []Found {
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	found := make([]Found, len(ports))
	var scans sync.WaitGroup
	for i, port := range ports {
		scans.Go(func() {
			address := fmt.Sprintf("http://127.0.0.1:%d", port)
			client := New(Endpoint{URL: address})
			if info, err := client.Describe(ctx); err == nil {
				found[i] = Found{URL: address, Info: info}
			}
		})
	}
	scans.Wait()
	return slices.DeleteFunc(found, func(server Found) bool { return len(server.Models) == 0 })
}
