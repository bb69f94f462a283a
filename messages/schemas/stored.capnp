@0x9447c7d1dcd05704;
# Records in the data directory. Not for programs: they read streams over RPC.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("weir::schema");

struct Range {
  first @0 :UInt64;
  end @1 :UInt64;
}

struct StoredLog {
  number @0 :UInt32;  # Stands for the log in keys.
  tenant @1 :Text;
  stream @2 :Text;
  tier @3 :UInt8;
  site @4 :Text;  # Unused.
  partition @5 :UInt32;
  idHigh @6 :UInt64;
  idLow @7 :UInt64;
  epochs @8 :List(Epoch);  # Oldest first.
  head @9 :UInt64;
  tail @10 :UInt64;
  headBytes @11 :UInt64;  # Bytes ever stored before the head.
  tailBytes @12 :UInt64;
  lastCommit @13 :Int64;
  space @14 :UInt32;      # Its own key space, or 0.
  spaceFrom @15 :UInt64;  # The first offset kept there.
  filtered @16 :UInt64;
  duplicates @17 :UInt64;
  lost @18 :UInt64;
  losses @19 :List(Range);
  start @20 :UInt64;  # Offsets before it belonged to a log that has moved to another node.
  commitMark @21 :UInt64 = 0xFFFFFFFFFFFFFFFF;  # Readers stop here. It may lag behind.
  truncations @22 :UInt32;  # How often its tail has been taken back.
  holes @23 :List(Range);  # Damaged, and still looked for on other nodes.
  mended @24 :UInt64;      # Events that were damaged, and have been written back.
  mendedEnd @25 :UInt64;   # The last of them is before this offset.
  nextProducerPage @26 :Data;  # Of the dedup records that a mirror lacks; see ProducerPage.

  struct Epoch {
    number @0 :UInt64;
    first @1 :UInt64;
  }
}

struct StoredCursor {
  mode @0 :UInt8;
  start @1 :UInt64;
  offset @2 :UInt64;
  limit @3 :UInt64;
  generation @4 :UInt64;
  derived @5 :UInt64;
  replayed @6 :UInt64;
  delivered @7 :UInt64;
  filtered @8 :UInt64;
  dropped @9 :UInt64;
  deadLettered @10 :UInt64;
  expired @11 :UInt64;
  damaged @12 :UInt64;
  settled @13 :List(Range);
  copied @14 :Bool;
}

struct StoredProducer {
  lastSeen @0 :Int64;
  sequences @1 :List(Range);
}

struct StoredFile {
  # How far the file fetcher has read one file.
  path @0 :Data;
  device @1 :UInt64;
  inode @2 :UInt64;
  born @3 :Int64;      # 0 where the file system does not tell.
  modified @4 :Int64;  # Generations last written no later than this are not read.
  offset @5 :UInt64;
  headHash @6 :UInt64;
  tailHash @7 :UInt64;
  encoding @8 :UInt8;
  midLine @9 :Bool;
  rotatedFrom @10 :Data;  # The path that it was written under, once it has been rotated away.
  dormant @11 :Bool;      # Out of reach or no longer wanted; kept in case that changes.
  written @12 :Int64;     # The file's time. 0 from 0.1.0.
  target @13 :Data;       # The path that it was written under, with links resolved.
  serial @14 :UInt64;     # Tells it from all other files, for parsers. 0 from 0.1.0.
  lineEnds @15 :UInt8;
  ended @16 :Bool;        # It is compressed, and has been read to its end.
  skipped @17 :Bool;      # It was rotated before the pipe began, and is never read.
  unreadHead @18 :UInt16; # While the offset is 0, how many bytes `headHash` covers.
}
