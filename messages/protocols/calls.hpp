#pragma once

#include "messages/codecs/batch.hpp"
#include "messages/codecs/capnp/bus_text.hpp"
#include "messages/model/audit.hpp"
#include "messages/protocols/packing.hpp"
#include "messages/protocols/store_requests.hpp"

/// All that nodes ask of each other. Names and the order of fields are part of the link protocol.
namespace weir {

template <class Signature>
struct Call;

/// A request with these parameters, answered with a `Result<Answer>`.
template <class Answer, class... Parameters>
struct Call<Answer(Parameters...)> {
  const char* name;
};

/// A broker, as another node knows it.
struct BrokerContact {
  std::string name;
  Address address;
  std::string id;
  std::string incarnation;
  std::string mesh;   ///< The incarnation of the broker that founded it.
  uint64_t term = 0;  ///< Grows each time that a new broker takes over the mesh.
  Timestamp since;
  bool joins = false;  ///< Whether it was started with `--join`.

  bool operator==(const BrokerContact&) const = default;
};

/// What makes a node part of one mesh and no other. It crosses links only, never a topic.
struct MeshIdentity {
  BrokerContact broker;
  std::vector<std::string> keys;  ///< For artifacts. The first encrypts.
  bool fails_over = false;        ///< Whether the broker's config had `failover`.

  bool operator==(const MeshIdentity&) const = default;
  [[nodiscard]] Result<std::string> decrypt(const Artifact& artifact) const;
};

/// What one node tells another of the broker.
struct BrokerGossip {
  BrokerContact broker;
  bool live = false;        ///< Whether the speaker hears from that broker, or is it.
  bool to_seed = false;     ///< Whether the speaker has the listener in its `--join`.
  bool fails_over = false;  ///< Whether the speaker's mesh has `failover`.
};

/// A node's request to the broker. With the last state that it knows, a broker can be replaced.
struct JoinRequest {
  std::string name;
  std::string id;
  MeshIdentity mesh_identity;
  BusEvents events;  ///< Of the built-in topics that every node keeps.
  std::map<std::string, BusEvents> topic_copies;
};

struct Poll {
  std::vector<std::string> patterns;
  TopicPositions known;
  Duration wait{};
  std::string broker;  ///< If given, the incarnation that must answer.
};

/// An operator's command for the broker's manager, in the words of the shell.
struct BrokerCommand {
  std::string verb;
  std::string subject;
  std::vector<std::string> values;
  std::map<std::string, std::string> options;
};

/// One line of what the broker has done or decided.
struct Report {
  Timestamp time;
  std::string subject;
  std::string outcome;
  std::string detail;
};

struct TappedEvents {
  std::string events;  ///< A payload.
  uint64_t missed = 0;
};

/// Whether a call has failed because that node's release does not know it. `CallServer` says
/// so in these words in every release.
inline bool is_too_old(const std::string& node, const Error& error) {
  return error.message.starts_with(node + " does not serve ");
}

namespace calls {

inline constexpr Call<void(Append)> append{"store.append"};
inline constexpr Call<Chunk(Read, Duration)> read{"store.read"};
inline constexpr Call<Located(StreamName, std::optional<Start>, std::string)> locate{
    "store.locate"};
inline constexpr Call<void(CursorName, CursorMode, Start)> open_cursor{"store.open_cursor"};
/// The same, for a cursor that another node will read.
inline constexpr Call<void(CursorName, CursorMode, Start)> add_cursor{"store.add_cursor"};
inline constexpr Call<CursorSet(CursorName, uint64_t)> watch_cursor{"store.watch_cursor"};
inline constexpr Call<void(Advance)> advance{"store.advance"};
/// With `true`, a reader of the group begins there, and has read nothing.
inline constexpr Call<void(CursorName, std::vector<Position>, bool)> commit_group{
    "store.commit_group"};
inline constexpr Call<uint64_t(Share, uint64_t)> reserve{"store.reserve"};
inline constexpr Call<uint64_t(Share)> seize{"store.seize"};
inline constexpr Call<uint64_t(Handover)> take_over{"store.take_over"};

/// Moves a cursor that holds, and creates it if need be.
inline constexpr Call<void(CursorName, std::vector<Position>)> hold{"store.hold"};
inline constexpr Call<void(CursorName)> remove_cursor{"store.remove_cursor"};
inline constexpr Call<void(CursorName, std::vector<OffsetRange>, Cursor)> settle{"store.settle"};
/// A mirror tells what it has, under its cursor's name, and is told the primary's state.
inline constexpr Call<StreamState(CursorName, StreamState)> sync{"store.sync"};
inline constexpr Call<uint64_t(StreamName, Copy, Position)> acknowledge{"store.acknowledge"};

/// Reads from the named node, which is at another site.
inline constexpr Call<Chunk(std::string, Read, Duration)> read_across{"site.read"};

inline constexpr Call<Chunk(LeaseRequest)> lease{"group.lease"};
inline constexpr Call<void(CursorName, Id, std::vector<OffsetRange>)> commit{"group.commit"};
inline constexpr Call<void(CursorName, Id)> leave{"group.leave"};

/// Each side tells the homes that it knows in the mesh with this id, and keeps the later ones.
inline constexpr Call<BusEvents(std::string, BusEvents)> share_homes{"node.share_homes"};
/// Has a mirror that is in sync become a stream's primary through etcd, for this reason.
inline constexpr Call<void(std::string, std::string)> promote{"node.promote"};
/// Has a primary pass a stream to this mirror once that has all of it, if that takes only a moment.
inline constexpr Call<void(std::string, std::string)> abdicate{"node.abdicate"};
/// Whether a drain is ordered, under way or done. A 0.1 node does not serve it.
inline constexpr Call<bool()> is_draining{"node.is_draining"};
inline constexpr Call<void()> become_broker{"node.become_broker"};
inline constexpr Call<BrokerGossip(BrokerGossip)> gossip{"node.greet"};
/// Says what a config would change, or what is wrong with it.
inline constexpr Call<std::string(std::string)> check_config{"node.check_config"};
/// What has passed the actor at a path since the last call with this id.
inline constexpr Call<TappedEvents(std::string, Id)> tap{"node.tap"};

inline constexpr Call<MeshIdentity(JoinRequest)> join{"broker.join"};
inline constexpr Call<std::vector<News>(Poll)> poll{"broker.poll"};
/// The flag says that the events come from a client, and not from the calling node itself.
inline constexpr Call<void(std::string, BusEvents, bool)> publish{"broker.publish"};
inline constexpr Call<std::vector<Report>(BrokerCommand)> execute{"broker.order"};
inline constexpr Call<std::vector<Report>()> scaling{"broker.scaling"};
inline constexpr Call<BusEvents()> health{"broker.health"};

}  // namespace calls

// clang-format off
inline auto fields(Id& it) { return std::tie(it.high, it.low); }
inline auto fields(Error& it) { return std::tie(it.code, it.message); }
inline auto fields(Address& it) { return std::tie(it.host, it.port); }
inline auto fields(StreamName& it) { return std::tie(it.name, it.tenant, it.tier); }
inline auto fields(Position& it) { return std::tie(it.partition, it.log, it.epoch, it.offset); }
inline auto fields(Start& it) { return std::tie(it.at, it.offset, it.time); }
inline auto fields(Entry& it) { return std::tie(it.first, it.end, it.epoch, it.committed, it.batch, it.gap); }
inline auto fields(Chunk& it) { return std::tie(it.from, it.entries, it.until); }
inline auto fields(Range& it) { return std::tie(it.first, it.end); }
inline auto fields(OffsetRange& it) { return std::tie(it.end, it.first); }
inline auto fields(Copy& it) { return std::tie(it.node, it.id); }
inline auto fields(Epoch& it) { return std::tie(it.number, it.first); }
inline auto fields(Checkpoint& it) { return std::tie(it.key, it.value); }
inline auto fields(StreamState::LogState& it) { return std::tie(it.id, it.head, it.tail, it.epochs, it.cursors, it.repeats, it.commit_mark, it.next_producer_page); }
inline auto fields(ProducerPage& it) { return std::tie(it.name, it.next, it.records); }
inline auto fields(StreamState& it) { return std::tie(it.logs, it.checkpoints, it.producers); }
inline auto fields(LeaseRequest& it) { return std::tie(it.group, it.member, it.max_bytes, it.max_events, it.lease, it.wait, it.end, it.offsets_only, it.anew); }
inline auto fields(Tally& it) { return std::tie(it.derived, it.replayed, it.delivered, it.filtered, it.dropped, it.dead_lettered, it.expired, it.damaged); }
inline auto fields(Cursor& it) { return std::tie(it.mode, it.start, it.offset, it.limit, it.generation, it.tally, it.settled, it.copied); }
inline auto fields(Append& it) { return std::tie(it.stream, it.batch, it.partition_key, it.relayed); }
inline auto fields(Read& it) { return std::tie(it.stream, it.from, it.max_bytes, it.until, it.other_partitions, it.by_stored_size, it.uncommitted, it.with_holes); }
inline auto fields(Located& it) { return std::tie(it.from, it.tails, it.cursors); }
inline auto fields(CursorName& it) { return std::tie(it.stream, it.name); }
inline auto fields(CursorSet::Member& it) { return std::tie(it.position, it.cursor); }
inline auto fields(CursorSet& it) { return std::tie(it.partitions, it.stamp); }
inline auto fields(Share& it) { return std::tie(it.cursor, it.partition, it.generation); }
inline auto fields(Advance& it) { return std::tie(it.cursor, it.partition, it.generation, it.from, it.to, it.tally, it.dead_letters, it.epoch); }
inline auto fields(Handover& it) { return std::tie(it.stream, it.from, it.entries, it.cursors); }
inline auto fields(News& it) { return std::tie(it.topic, it.next, it.snapshot, it.missed, it.events); }
inline auto fields(BrokerContact& it) { return std::tie(it.name, it.address, it.id, it.incarnation, it.mesh, it.term, it.since, it.joins); }
inline auto fields(MeshIdentity& it) { return std::tie(it.broker, it.keys, it.fails_over); }
inline auto fields(BrokerGossip& it) { return std::tie(it.broker, it.live, it.to_seed, it.fails_over); }
inline auto fields(JoinRequest& it) { return std::tie(it.name, it.id, it.mesh_identity, it.events, it.topic_copies); }
inline auto fields(Poll& it) { return std::tie(it.patterns, it.known, it.wait, it.broker); }
inline auto fields(BrokerCommand& it) { return std::tie(it.verb, it.subject, it.values, it.options); }
inline auto fields(Report& it) { return std::tie(it.time, it.subject, it.outcome, it.detail); }
inline auto fields(TappedEvents& it) { return std::tie(it.events, it.missed); }
// clang-format on

/// As stored, so that it is compressed once. A null one is empty.
template <>
struct Packing<BatchPtr> {
  static void put(std::string& out, const BatchPtr& batch) {
    put_sized(out, batch ? batch->bytes() : "");
  }
  static bool get(ByteReader& in, BatchPtr& batch) {
    const std::string_view bytes = in.sized();
    if (bytes.empty()) return in.ok();
    batch = parse_batch(std::string(bytes)).value_or(nullptr);
    return batch != nullptr;
  }
};

/// Events of types that only a later release knows are left out.
template <>
struct Packing<BusEvents> {
  static void put(std::string& out, const BusEvents& events) {
    put_varint(out, events.size());
    for (const BusEvent& event : events) put_sized(out, encode(event));
  }
  static bool get(ByteReader& in, BusEvents& events) {
    for (uint64_t left = in.varint(); left > 0 && in.ok(); --left) {
      auto event = decode_bus_event(in.sized());
      if (!event && event.error().code == Code::damaged) return false;
      if (event) events.push_back(std::move(*event));
    }
    return in.ok();
  }
};

}  // namespace weir
