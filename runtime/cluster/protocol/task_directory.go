package protocol

// BundlePath takes a try token and a chunk index. It returns that chunk of the archive of the run's bundle, or null
// past its end.
const BundlePath = TryRoot + "bundle"

// DirectoryLink is the path through symbolic links at which a server found a dag's directory.
type DirectoryLink struct {
	Path string `json:"path"`
	// IsCurrent is true if Path still resolves to the run's directory on the server.
	IsCurrent bool `json:"is_current"`
}
