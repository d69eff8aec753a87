package hardware

import (
	"cmp"
	"context"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

// card is a GPU with the identity by which sources are matched.
type card struct {
	GPU
	id      int64 // PCI device id
	address string
}

func (h host) linuxGPUs(ctx context.Context) (gpus []GPU, cuda string) {
	smi := func(args ...string) func() string {
		return start(ctx, func() string {
			if printed := h.run(ctx, "nvidia-smi", args...); printed != "" {
				return printed
			}
			return h.run(ctx, "/usr/lib/wsl/lib/nvidia-smi", args...)
		})
	}
	awaitBanner := smi()
	awaitTable := smi("--query-gpu=name,memory.total,memory.free", "--format=csv,noheader,nounits")
	awaitVulkan := start(ctx, func() []card { return parseVulkanInfo(h.run(ctx, "vulkaninfo")) })

	cards := start(ctx, func() []card { return sysfsCards(h.files) })()
	if len(cards) > 0 {
		names := start(ctx, h.cardNames)()
		for i := range cards {
			cards[i].Name = cmp.Or(names[cards[i].address], cards[i].Name)
		}
	}
	gpus = parseNvidiaTable(awaitTable())
	hasDriver := len(gpus) > 0
	for _, c := range withVulkan(cards, awaitVulkan()) {
		if c.Vendor != NVIDIA || !hasDriver {
			gpus = append(gpus, c.GPU)
		}
	}
	if match := regexp.MustCompile(`CUDA (?:UMD )?Version *: *(\d+\.\d+)`).FindStringSubmatch(awaitBanner()); match != nil {
		cuda = match[1]
	}
	return gpus, cuda
}

func parseNvidiaTable(table string) []GPU {
	var gpus []GPU
	for line := range strings.Lines(table) {
		cells := strings.Split(line, ",")
		if len(cells) != 3 || (number(cells[1]) == 0 && !strings.Contains(cells[1], "[")) {
			continue
		}
		gpu := GPU{Name: strings.TrimSpace(cells[0]), Vendor: NVIDIA, Shared: looksIntegrated(NVIDIA, cells[0])}
		if !gpu.Shared { // A unified part reports at most a small reserved share.
			gpu.VRAM, gpu.FreeVRAM = number(cells[1])*mib, number(cells[2])*mib
		}
		gpus = append(gpus, gpu)
	}
	return gpus
}

func vendorByID(id int64) Vendor {
	return map[int64]Vendor{0x10de: NVIDIA, 0x1002: AMD, 0x8086: Intel}[id]
}

func sysfsCards(files fs.FS) []card {
	// A container sees the host's cards in sysfs even when it was given none.
	if _, err := fs.Stat(files, "dev/dri"); err != nil {
		return nil
	}
	var cards []card
	folders, _ := fs.Glob(files, "sys/class/drm/card*")
	for _, folder := range folders {
		read := func(name string) string { return readText(files, path.Join(folder, "device", name)) }
		vendor := vendorByID(number(read("vendor")))
		if vendor == "" || strings.Contains(path.Base(folder), "-") { // card0-DP-1 is a connector
			continue
		}
		c := card{
			GPU:     GPU{Name: strings.ToUpper(string(vendor)) + " GPU", Vendor: vendor},
			id:      number(read("device")),
			address: field(read("uevent"), "PCI_SLOT_NAME"),
		}
		switch vendor {
		case AMD:
			c.readAMD(read)
		case Intel:
			c.Shared = strings.HasSuffix(c.address, ":00:02.0") // where Intel puts every integrated GPU
		}
		cards = append(cards, c)
	}
	return cards
}

// readAMD tells a card from an APU: only a card has memory chips or a board of its own.
func (c *card) readAMD(read func(name string) string) {
	c.VRAM = number(read("mem_info_vram_total"))
	c.FreeVRAM = max(c.VRAM-number(read("mem_info_vram_used")), 0)
	if c.Shared = read("mem_info_vram_vendor") == "" && read("board_info") == ""; c.Shared {
		borrowable := number(read("mem_info_gtt_total"))
		c.Reserved = c.VRAM
		c.VRAM += borrowable
		c.FreeVRAM += max(borrowable-number(read("mem_info_gtt_used")), 0)
	}
}

// withVulkan adds what Vulkan knows to the cards found in sysfs. Its device
// type is right where sysfs only allows a guess; its sizes are the rougher.
func withVulkan(cards, vulkan []card) []card {
	merged := slices.Clone(cards)
	for _, v := range vulkan {
		known := false
		for i, c := range cards {
			if c.Vendor != v.Vendor || c.id != v.id {
				continue
			}
			known = true
			if c.VRAM == 0 || c.Shared != v.Shared {
				merged[i].GPU = v.GPU
			}
			merged[i].Name = v.Name
		}
		if !known {
			merged = append(merged, v)
		}
	}
	return merged
}

func parseVulkanInfo(text string) []card {
	var cards []card
	drivers := map[int64]string{}
	for _, section := range regexp.MustCompile(`(?m)^GPU\d+:`).Split(text, -1)[1:] {
		c := card{id: number(field(section, "deviceID"))}
		c.Name = field(section, "deviceName")
		c.Vendor = cmp.Or(vendorByID(number(field(section, "vendorID"))), vendorByName(c.Name))
		kind := field(section, "deviceType")
		c.Shared = strings.HasSuffix(kind, "INTEGRATED_GPU")
		if c.Vendor == "" || emulated(c.Name) || (!c.Shared && !strings.HasSuffix(kind, "DISCRETE_GPU")) {
			continue
		}
		// Each installed driver lists the card again.
		driver := field(section, "driverID")
		if drivers[c.id] = cmp.Or(drivers[c.id], driver); drivers[c.id] != driver {
			continue
		}
		heaps, _, _ := strings.Cut(section, "memoryTypes")
		for _, heap := range strings.Split(heaps, "memoryHeaps[")[1:] {
			if size := number(field(heap, "size")); size > c.VRAM && strings.Contains(heap, "MEMORY_HEAP_DEVICE_LOCAL_BIT") {
				c.VRAM, c.FreeVRAM = size, cmp.Or(number(field(heap, "budget")), size)
			}
		}
		cards = append(cards, c)
	}
	return cards
}
