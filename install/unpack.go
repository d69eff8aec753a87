package install

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	getter "github.com/hashicorp/go-getter/v2"
)

const (
	maxUnpackedBytes = 8 << 30
	maxUnpackedFiles = 10000
)

// unpack extracts a .tar.gz into dir without its top folder, keeping execute
// bits and links. Nothing can be written or linked outside dir.
func unpack(ctx context.Context, archive, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := extract(ctx, file, root); err != nil {
		return fmt.Errorf("unpack %s: %w", filepath.Base(archive), err)
	}
	return nil
}

func extract(ctx context.Context, compressed io.Reader, root *os.Root) error {
	stream, err := gzip.NewReader(compressed)
	if err != nil {
		return err
	}
	entries := tar.NewReader(stream)
	room := int64(maxUnpackedBytes)
	for range maxUnpackedFiles {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			// gzip checks its CRC only at the very end.
			_, err = getter.Copy(ctx, io.Discard, io.LimitReader(stream, room))
			return err
		}
		if err != nil {
			return err
		}
		if room -= entry.Size; room < 0 {
			return fmt.Errorf("it holds more than %s", byteSize(maxUnpackedBytes))
		}
		if err := extractEntry(ctx, root, entry, entries); err != nil {
			return fmt.Errorf("%q: %w", entry.Name, err)
		}
	}
	return fmt.Errorf("it holds more than %d files", maxUnpackedFiles)
}

func extractEntry(ctx context.Context, root *os.Root, entry *tar.Header, content io.Reader) error {
	if entry.Typeflag == tar.TypeDir || entry.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}
	if !filepath.IsLocal(entry.Name) {
		return errors.New("the path leaves the archive")
	}
	name := withoutTopFolder(entry.Name)
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	if err := root.Remove(name); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	switch entry.Typeflag {
	case tar.TypeSymlink:
		// Links that only point downwards stay inside however they are chained.
		if !filepath.IsLocal(entry.Linkname) {
			return errors.New("the link leaves its folder")
		}
		return root.Symlink(path.Clean(entry.Linkname), name)
	case tar.TypeLink:
		return root.Link(withoutTopFolder(entry.Linkname), name)
	case tar.TypeReg:
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644|entry.FileInfo().Mode()&0o111)
		if err != nil {
			return err
		}
		_, err = getter.Copy(ctx, file, content)
		return errors.Join(err, file.Sync(), file.Close())
	}
	return errors.New("not a file, folder or link")
}

func withoutTopFolder(name string) string {
	name = path.Clean(name)
	return name[strings.IndexByte(name, '/')+1:]
}
