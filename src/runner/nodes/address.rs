//! Where a node's ranks can be reached.

use std::io;
use std::net::{IpAddr, Ipv4Addr, UdpSocket};

use serde::{Deserialize, Serialize};

use crate::support::error::{Context, Error, Result};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Address {
    pub ip: Ipv4Addr,
    pub interface: String,
}

impl Address {
    /// This node's address on the `wanted` interface, or else on the one that leads to `peer`.
    pub fn own(wanted: Option<&str>, peer: &str) -> Result<Self> {
        let interfaces = if_addrs::get_if_addrs().cannot("list the network interfaces")?;
        let mut all = interfaces.into_iter().filter_map(|found| match found.ip() {
            IpAddr::V4(ip) if !ip.is_loopback() => Some(Self {
                ip,
                interface: found.name,
            }),
            _ => None,
        });
        let (found, lack) = match wanted {
            Some(name) => (
                all.find(|own| own.interface == name),
                format!("on `{name}`, which slurm.interface names"),
            ),
            None => {
                let source = source_for(peer).ok();
                (
                    all.find(|own| Some(own.ip.into()) == source),
                    format!("that leads to the node at `{peer}`; set slurm.interface"),
                )
            }
        };
        found.ok_or_else(|| Error::failure(format_args!("there is no IPv4 address {lack}")))
    }
}

/// Connecting a UDP socket chooses a route, and sends nothing.
fn source_for(peer: &str) -> io::Result<IpAddr> {
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
    socket.connect((peer, 9))?;
    Ok(socket.local_addr()?.ip())
}

/// The smallest network that holds all of `ips`, such as `10.0.0.0/30`.
pub fn common_network(ips: &[Ipv4Addr]) -> String {
    let first = ips.first().map_or(0, |ip| ip.to_bits());
    let differing = ips.iter().fold(0, |bits, ip| bits | (ip.to_bits() ^ first));
    // Open MPI refuses a prefix of 0 or 32 bits.
    let prefix = differing.leading_zeros().clamp(1, 31);
    let network = Ipv4Addr::from_bits(first & (u32::MAX << (32 - prefix)));
    format!("{network}/{prefix}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_common_network_is_the_smallest_that_holds_every_node() {
        for (ips, network) in [
            (&[[10, 0, 0, 1], [10, 0, 0, 2]][..], "10.0.0.0/30"),
            (&[[10, 0, 0, 7], [10, 0, 0, 6]], "10.0.0.6/31"),
            (
                &[[10, 1, 4, 9], [10, 1, 4, 8], [10, 1, 7, 9]],
                "10.1.4.0/22",
            ),
        ] {
            let ips = Vec::from_iter(ips.iter().copied().map(Ipv4Addr::from));
            assert_eq!(common_network(&ips), network);
        }
    }
}
