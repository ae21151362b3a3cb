// Package peer gives programs on a LAN locks and leader elections, with no
// server. Two conflicting holds never overlap, whatever the network does.
//
// [Dial] connects to the peer that `peer up` runs on this machine. [Open] runs
// a peer inside this process. Both return a [Client]:
//
//	client, err := peer.Dial(ctx, "")
//	...
//	hold, err := client.Lock(ctx, "printer")
//	...
//	defer hold.Release()
//	work(hold.Context(), hold.Fence())
//
// The context given to Lock governs only the wait. The hold's own context ends
// before anyone else can get the lock; work must stop when it does.
package peer
