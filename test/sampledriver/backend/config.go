package backend

import (
	"time"

	"google.golang.org/grpc/codes"
)

// Config describes a backend. The zero value is a well-behaved one with no
// zones, no secret and no limit on capacity.
type Config struct {
	// Seed decides the IDs and every random choice.
	Seed uint64
	// Zones are where volumes can be made. With none, any zone is accepted.
	Zones []string
	// Capacity is the number of bytes in each zone; the key is "" for a backend
	// without zones. A zone that is not listed has DefaultCapacity.
	Capacity map[string]int64
	// Secret must be among the secrets of a call that makes or destroys a volume.
	Secret map[string]string
	// MutableKeys are the mutable parameters accepted. With none, any is.
	MutableKeys []string
	// PageSize limits a page of List. With 0 there is no limit, except that a
	// misbehaving listing has pages of two, so that a few volumes show it.
	PageSize int
	Modes    Modes
}

const (
	// DefaultCapacity is the size of a zone that Config.Capacity does not list.
	DefaultCapacity int64 = 1 << 60
	// DefaultSize is the size of a volume whose request names none.
	DefaultSize int64 = 1 << 30
)

// Modes switch on the behaviours of real drivers. They can be combined.
type Modes struct {
	// CreateThenInternal answers Internal to the call that makes a volume. A
	// replay finds the volume and succeeds.
	CreateThenInternal bool
	// NamesPerZone looks for a name in one zone only: the first preferred one,
	// or else one picked at random for each call.
	NamesPerZone bool
	// ForgetOnConflict answers AlreadyExists once to a changed request, or to a
	// replay after deletion, and makes a new volume on the next call.
	ForgetOnConflict bool
	// ForgetNamesAfter is the age from which a volume is not found by its name.
	ForgetNamesAfter time.Duration
	// SourceFirst answers NotFound when the source is gone, even if the volume exists.
	SourceFirst bool
	// NeedsClaim, unless OK, is the answer to every create for a name that was
	// passed to LoseClaim, even if the volume exists.
	NeedsClaim codes.Code
	// DestructiveReplay destroys the volume that a replay finds, and makes another.
	DestructiveReplay bool
	// SecretsFirst answers InvalidArgument to a call without Config.Secret,
	// whatever exists. Otherwise only a call that would change something needs
	// the secret, and the answer is Unauthenticated.
	SecretsFirst bool
	// EchoTopology reports an existing volume in whichever zone a replay asks for.
	EchoTopology bool
	// AlwaysAborted answers Aborted to every create, and makes nothing.
	AlwaysAborted bool
	// NoLock lets creates for one name overlap, each making its own volume.
	// While a name has two volumes, every create for it answers Internal.
	NoLock bool
	// SharedFolders gives one folder to all volumes with the same value of
	// FolderParameter. Destroying one wipes the others. Tokens such as
	// ${pvc.metadata.name} and ${.PVC.namespace} are expanded from the parameters
	// that --extra-create-metadata adds, and stay as they are without those.
	SharedFolders bool
	// FolderParameter is the key that SharedFolders reads, "subDir" if empty.
	FolderParameter string
	// NameIsID uses a volume's name as its ID, whatever IDFormat says.
	NameIsID bool
	// IDFormat is the ID of a new volume, in which {unique}, {name} and {zone}
	// are expanded. It is "vol-{unique}" if empty.
	IDFormat string
	// ImportID makes every create return the volume with that ID, such as an
	// inserted one, or answer NotFound.
	ImportID string
	// DeleteReadsPV makes a delete depend on the PersistentVolume that has the
	// volume's name. The backend has no cluster: whoever drives it looks.
	DeleteReadsPV WithoutPV
	// DeleteSkippedWithoutSecret answers OK to a delete with no secrets, and
	// removes nothing.
	DeleteSkippedWithoutSecret bool
	// Slow is how long a create runs between Begin and Finish, whatever its
	// caller's deadline. The backend has no clock: whoever drives it waits.
	Slow time.Duration
	// KeepSnapshotsInUse refuses to delete a snapshot while a volume made from it exists.
	KeepSnapshotsInUse bool

	Listing Listing
	Reply   Reply
}

// WithoutPV is what a delete that reads the PersistentVolume does if there is none.
type WithoutPV string

// The ways for a delete to miss its PersistentVolume.
const (
	// FailsWithoutPV answers Internal.
	FailsWithoutPV WithoutPV = "Fails"
	// SkipsWithoutPV answers OK, and removes nothing.
	SkipsWithoutPV WithoutPV = "Skips"
)

// Listing is a way for List to misbehave.
type Listing string

// The ways for List to misbehave.
const (
	// ListUnimplemented answers Unimplemented although the capability is announced.
	ListUnimplemented Listing = "Unimplemented"
	// ListRepeats ends each page with the listing's first entry again.
	ListRepeats Listing = "Repeats"
	// ListSkips leaves one entry out of each page, another in the next listing.
	ListSkips Listing = "Skips"
	// ListAborts answers Aborted to every token.
	ListAborts Listing = "Aborts"
	// ListLoops ends with a token that leads back to the first page.
	ListLoops Listing = "Loops"
)

// Reply is a way for the answer to a create to be malformed.
type Reply string

// The malformed answers. All but the two errors make a volume.
const (
	// ReplyNoVolume succeeds with an empty response.
	ReplyNoVolume Reply = "NoVolume"
	// ReplyEmptyID succeeds without the volume's ID.
	ReplyEmptyID Reply = "EmptyID"
	// ReplyTooSmall makes the volume half the size asked for.
	ReplyTooSmall Reply = "TooSmall"
	// ReplySourceIgnored makes an empty volume, with no source.
	ReplySourceIgnored Reply = "SourceIgnored"
	// ReplyOversizedID gives the volume an ID of 64 KiB, by which it can be deleted.
	ReplyOversizedID Reply = "OversizedID"
	// ReplyOddTopology reports an empty segment, and one that is no valid label.
	ReplyOddTopology Reply = "OddTopology"
	// ReplyErrorEchoesSecret answers Internal, quoting the call's secrets.
	ReplyErrorEchoesSecret Reply = "ErrorEchoesSecret"
	// ReplyHugeError answers Internal with 256 KiB of text.
	ReplyHugeError Reply = "HugeError"
)
