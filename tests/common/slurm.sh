#!/bin/sh
# Runs a one-node Slurm from the folder $1 until standard input closes. It needs network and
# process namespaces of its own; slurm.rs starts it in them.
set -eu
cd "$1"
ip link set lo up
# Without a second address, getaddrinfo finds no IPv4.
ip addr add 127.0.0.2/8 dev lo

head -c 128 /dev/urandom >munge.key
chmod 600 munge.key
munged --foreground --force --key-file="$1/munge.key" --socket="$1/munge.socket" \
    --pid-file="$1/munge.pid" --seed-file="$1/munge.seed" &
until [ -S munge.socket ]; do sleep 0.05; done

mkdir state spool
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket=$1/munge.socket
StateSaveLocation=$1/state
SlurmdSpoolDir=$1/spool
SlurmctldPidFile=$1/slurmctld.pid
SlurmdPidFile=$1/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
ReturnToService=2
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName=node NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=$(nproc) RealMemory=2048
PartitionName=other Nodes=node Default=YES
PartitionName=teaching Nodes=node
END
export SLURM_CONF="$1/slurm.conf"
slurmctld -D -i &
slurmd -D -N node &
until sinfo --noheader --format=%T | grep -qx idle; do sleep 0.1; done
touch ready
read -r _ || true
