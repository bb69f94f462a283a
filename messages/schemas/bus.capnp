@0xe3b1c7a45f92d608;
# The events of the control bus. Node.bus, in weir.capnp, publishes and reads them.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("weir::schema");

struct BusEvent {
  time @0 :Int64;  # Nanoseconds since 1970, set by the broker.
  union {
    # topology. A snapshot is one completeTopology; the others give a member as it now is.
    completeTopology @1 :Topology;
    serviceCreated @2 :Named;
    serviceRemoved @3 :Named;
    clusterCreated @4 :Named;
    clusterRemoved @5 :Named;
    memberCreated @6 :Member;
    memberStarted @7 :Member;
    memberActivated @8 :Member;
    memberMaintenanceMode @9 :Member;
    memberReadyToShutdown @10 :Member;
    memberSuspended @11 :Member;
    memberTerminated @12 :Member;
    memberUpdated @13 :Member;    # Its state is the same, and something else is not.
    memberForgotten @14 :Member;  # Its id may not join again.

    # instance-status. What the broker decides of a member, such as its state, is ignored.
    instanceStarted @15 :Member;
    instanceActivated @16 :Member;
    instanceMaintenanceMode @17 :Member;
    instanceReadyToShutdown @18 :Member;

    # instance-notifier. A snapshot has the artifacts and cleanups that are in force.
    artifactUpdated @19 :Artifact;
    artifactWithdrawn @20 :Artifact;  # A trial has ended, well or not.
    cleanupMember @21 :Cleanup;
    cleanupCluster @22 :Named;        # A cleanupMember for each of its members follows.
    cleanupEnded @23 :Cleanup;

    # health-stats
    memberHealth @24 :HealthStats;
    clusterHealth @25 :HealthStats;
    memberFault @26 :Member;

    # tenant. A snapshot is one completeTenant; the others give a tenant as it now is.
    completeTenant @27 :Tenants;
    tenantCreated @28 :Tenant;
    tenantUpdated @29 :Tenant;
    tenantRemoved @30 :Tenant;
    tenantSubscribed @31 :Tenant;
    tenantUnsubscribed @32 :Tenant;
    domainsAdded @33 :Tenant;
    domainsRemoved @34 :Tenant;

    # topics
    topicCreated @35 :Named;
    topicRemoved @36 :Named;

    ping @37 :Ping;

    # Users' topics. A snapshot has the latest event of each key.
    custom @38 :Custom;

    # topology
    streamAssigned @39 :Home;
  }
}

struct Named {
  name @0 :Text;
}

struct Topology {
  services @0 :List(Service);
  homes @1 :List(Home);

  struct Service {
    name @0 :Text;
    clusters @1 :List(Cluster);
  }
  struct Cluster {
    name @0 :Text;
    partitions @1 :List(Partition);
  }
  struct Partition {
    site @0 :Text;
    members @1 :List(Member);
  }
}

struct Home {
  # Where the streams of one name are merged and mirrored.
  stream @0 :Text;
  primary @1 :Text;
  primaryId @2 :Text;        # If the node has another id, it has lost the stream.
  mirrors @3 :List(Text);
  sources @4 :List(Text);    # Sites; empty for all.
  epoch @5 :UInt64;          # Grows with each promotion. The primary writes in it, or just above.
  revision @6 :UInt64;       # Grows with any other change.
  since @7 :Int64;
  retired @8 :Bool;          # The config no longer merges it.
  guarded @9 :Bool;          # It changes only through etcd, and readers stop at the commit mark.
  inSync @10 :List(Copy);    # The mirrors that have all that anyone has read.
  history @11 :List(Promotion);  # The last few, oldest first.

  struct Copy {
    node @0 :Text;
    id @1 :Text;
  }

  struct Promotion {
    time @0 :Int64;
    from @1 :Text;
    to @2 :Text;
    reason @3 :Text;
    whole @4 :Bool;  # The new primary had all that anyone had read.
  }
}

enum MemberState {
  created @0;
  starting @1;
  active @2;
  maintenance @3;
  readyToShutdown @4;
  suspended @5;
  terminated @6;
}

struct Member {
  name @0 :Text;
  id @1 :Text;           # Of a node's data directory, or of an instance's run.
  incarnation @2 :Text;  # New with every start.
  service @3 :Text;      # "weir" for nodes.
  cluster @4 :Text;
  site @5 :Text;
  host @6 :Text;
  ports @7 :List(Port);  # A node has "rpc", "cluster" and "http".
  version @8 :Text;
  roles @9 :List(Text);
  pipes @10 :List(Text);
  queues @11 :List(Text);   # Its pipes' queues that stay on it.
  streams @12 :List(Text);  # Those that it holds events of, as TENANT/NAME or NAME.
  managed @13 :Bool;        # Whether it takes rollouts.
  config @14 :Text;         # The hash of what it runs.
  artifact @15 :Text;       # The id of the artifact that it runs.
  refusedArtifact @16 :Text;
  refusal @17 :Text;        # Why it could not run that one.

  state @18 :MemberState;
  since @19 :Int64;
  number @20 :UInt32;  # Consumers see a node's partition P as number * 1000 + P.
  draining @21 :Bool;  # In maintenance in order to leave, rather than to restart.
  replaces @22 :Text;  # The faulty member that the autoscaler started it for.

  apmCopies @23 :UInt32;  # Its setting apm.copies; 0 unless it runs an apm forwarder.
  apmCopy @24 :UInt32;    # The copy of APM that it keeps a part of, from 1.
  apmSince @25 :Int64;    # That copy has all events from then on.
  apmHasGap @26 :Bool;    # It may lack earlier ones.
  apmUnmerged @27 :List(Text);  # The streams that feed its APM, and that its config does not merge.

  struct Port {
    name @0 :Text;
    number @1 :UInt16;
  }
}

struct Artifact {
  id @0 :Text;
  hash @1 :Text;
  site @2 :Text;        # Empty for all sites.
  cluster @3 :Text;     # Of outside instances; empty for a config of nodes.
  member @4 :Text;      # Set while it is on trial at this member.
  brokersOwn @5 :Bool;  # The broker's --config, which counts until there is a rollout.
  sealed @6 :Data;      # The content, encrypted. Its key is on no topic.
}

struct Cleanup {
  member @0 :Text;
  id @1 :Text;
}

struct HealthStats {
  cluster @0 :Text;
  member @1 :Text;
  samples @2 :UInt32;
  load @3 :Trend;      # For a cluster, of its active members' mean.
  memory @4 :Trend;    # Likewise.
  inFlight @5 :Trend;  # For a cluster, of their sum.

  struct Trend {
    average @0 :Float64;
    gradient @1 :Float64;          # Per second.
    secondDerivative @2 :Float64;  # Per second squared.
  }
}

struct Tenants {
  tenants @0 :List(Tenant);
}

struct Tenant {
  name @0 :Text;
  tokens @1 :List(Token);
  streams @2 :List(Text);
  domains @3 :List(Text);
  bytesPerSecond @4 :UInt64;  # Uncompressed. Quotas hold on each node, and 0 is none.
  diskBytes @5 :UInt64;
  maxStreams @6 :UInt64;
  revoked @7 :List(Text);  # The digests of its former tokens.

  struct Token {
    name @0 :Text;
    digest @1 :Text;  # SHA-256 of the secret.
    rights @2 :List(Text);
  }
}

struct Ping {
  member @0 :Text;      # Empty from a subscriber that is no member.
  load @1 :Float64;     # Percent of the machine's processors.
  memory @2 :Float64;   # Percent of node.memory; for an instance, of the machine's memory.
  inFlight @3 :Float64;
}

struct Custom {
  type @0 :Text;
  key @1 :Text;  # With one, the event is in snapshots until the next with that key.
  data @2 :Data;  # Empty to take the key out of snapshots.
}
