#!/bin/sh
# Runs a Slurm with $2 nodes from the folder $1 until standard input closes. It needs network and
# process namespaces of its own; slurm.rs starts it in them. Each node gets such namespaces too, an
# address on a bridge, and the folders after $2 to itself. Writing to NODE.power switches it off.
set -eu

if [ "$1" = --node ]; then
    name=$2 address=$3
    shift 3
    hostname "$name"
    # A new /sys lists this node's own interfaces, but slurmd needs the control groups in the old one.
    mkdir "$name.sys"
    mount -t sysfs sysfs "$name.sys"
    mount --rbind /sys/fs "$name.sys/fs"
    mount --move "$name.sys" /sys
    for folder in /dev/shm "$@"; do mkdir -p "$folder" && mount -t tmpfs own "$folder"; done
    ip link add eth0 type veth peer name "$name" netns "$PWD/login.net"
    nsenter --net=login.net ip link set "$name" master bridge up
    ip addr add "$address/24" dev eth0
    ip link set eth0 up
    ip link set lo up
    slurmd -D -N "$name" &
    read -r _ <"$name.power" || true
    # The link goes first, so that the node does not even close its connections.
    exec ip link set eth0 down
fi

cd "$1"
folder=$1 count=$2
shift 2
ip link set lo up
ip link add bridge type bridge
ip addr add 10.77.0.100/24 dev bridge
ip link set bridge up
touch login.net
mount --bind /proc/self/ns/net login.net

head -c 128 /dev/urandom >munge.key
chmod 600 munge.key
munged --foreground --force --key-file="$folder/munge.key" --socket="$folder/munge.socket" \
    --pid-file="$folder/munge.pid" --seed-file="$folder/munge.seed" &
until [ -S munge.socket ]; do sleep 0.05; done

mkdir state
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=localhost(10.77.0.100)
SlurmUser=root
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/%n.spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
ReturnToService=2
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=node[1-$count] NodeAddr=10.77.0.[1-$count] CPUs=$(nproc) RealMemory=2048
PartitionName=other Nodes=ALL Default=YES
PartitionName=teaching Nodes=ALL
END
export SLURM_CONF="$folder/slurm.conf"
slurmctld -D -i &
for number in $(seq "$count"); do
    mkfifo "node$number.power"
    unshare --net --uts --pid --mount-proc --kill-child sh "$0" --node "node$number" "10.77.0.$number" "$@" &
done
until [ "$(sinfo --noheader --Node --partition=other --format=%T | grep -cx idle)" = "$count" ]; do sleep 0.1; done
touch ready
read -r _ || true
