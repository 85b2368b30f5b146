#!/bin/sh
# Runs a command beside a Slurm of one node, which keeps all its files in ./slurm and listens
# on the loopback only.
set -eu
dir=$PWD/slurm node=$(hostname -s) port=$((20000 + $$ % 10000 * 2))
mkdir -p "$dir/state" "$dir/spool"
chmod 755 "$PWD" "$dir"
head -c 64 /dev/urandom > "$dir/munge.key"
chmod 600 "$dir/munge.key"
export SLURM_CONF="$dir/slurm.conf"
cat > "$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$node(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$dir/munge.socket
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/spool
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=$node NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=ALL Default=YES
CONF

munged --foreground --force --key-file="$dir/munge.key" --socket="$dir/munge.socket" \
    --pid-file="$dir/munge.pid" --seed-file="$dir/munge.seed" 2> "$dir/munge.log" &
daemons=$!
trap 'status=$?; kill -9 $daemons; [ $status = 0 ] || tail -n 20 "$dir"/*.log >&2' EXIT
timeout 60 sh -c "until [ -S '$dir/munge.socket' ]; do sleep 0.1; done"
for daemon in slurmctld slurmd; do
    $daemon -D > "$dir/$daemon.log" 2>&1 &
    daemons="$daemons $!"
done
timeout 60 sh -c 'until sinfo -h -o %t 2> /dev/null | grep -qx idle; do sleep 0.2; done'
timeout 180 "$@"
