//! Clan boss: a correct sequential program to start from. The rules are in statement.md.
//! Usage: PROGRAM RANGES_FILE

use std::error::Error;
use std::time::Instant;

const TEAM: usize = 5;
const FULL_METER: i32 = 1429;

#[derive(Clone, Copy, Default)]
enum Kind {
    Warcaster,
    Apothecary,
    Kymer,
    #[default]
    Other,
}

struct Range {
    kind: Kind,
    speed_min: u64,
    speeds: u64,
    delay_min: u64,
    delays: u64,
}

struct Ranges {
    boss_speed: i32,
    turns: i32,
    team: Vec<Range>,
}

// ==== PARALLELISE FROM HERE ====

#[derive(Clone, Copy, Default)]
struct Champion {
    kind: Kind,
    speed: i32,
    buffed_speed: i32,
    delay: i32,
    meter: i32,
    cooldown: i32,
    buff: i32,
    shield: i32,
}

fn use_skill(team: &mut [Champion; TEAM], user: usize) {
    match team[user].kind {
        Kind::Warcaster => {
            for champion in team.iter_mut() {
                champion.shield = 1;
            }
            team[user].cooldown = 4;
        }
        Kind::Apothecary => {
            for champion in team.iter_mut() {
                champion.meter += 214;
                champion.buff = 2;
            }
            team[user].cooldown = 3;
        }
        Kind::Kymer => {
            for (i, champion) in team.iter_mut().enumerate() {
                if i != user {
                    champion.meter += 285;
                }
                champion.cooldown = 0;
            }
            team[user].cooldown = 6;
        }
        Kind::Other => {}
    }
}

fn wins(ranges: &Ranges, mut index: u64) -> bool {
    // The index in mixed radix: champion 1's speed, its delay, champion 2's speed, ...
    let mut team = [Champion::default(); TEAM];
    for (champion, range) in team.iter_mut().zip(&ranges.team) {
        champion.kind = range.kind;
        champion.speed = (range.speed_min + index % range.speeds) as i32;
        champion.buffed_speed = 13 * champion.speed / 10;
        index /= range.speeds;
        champion.delay = (range.delay_min + index % range.delays) as i32;
        index /= range.delays;
    }

    let (mut boss_meter, mut boss_turns) = (0, 0);
    while boss_turns < ranges.turns {
        // 1. The meters grow.
        for champion in &mut team {
            champion.meter += if champion.buff > 0 {
                champion.buffed_speed
            } else {
                champion.speed
            };
        }
        boss_meter += ranges.boss_speed;

        // 2. The highest meter acts, if it is full.
        let mut next = 0;
        for i in 1..TEAM {
            if team[i].meter > team[next].meter {
                next = i;
            }
        }
        if boss_meter > team[next].meter {
            if boss_meter < FULL_METER {
                continue;
            }
            boss_meter = 0;
            boss_turns += 1;
            let deadly = boss_turns > 3 && boss_turns % 3 != 0;
            if deadly && team.iter().any(|champion| champion.shield <= 0) {
                return false;
            }
        } else if team[next].meter >= FULL_METER {
            team[next].meter = 0;
            team[next].shield -= 1;
            team[next].buff -= 1;
            if team[next].delay <= 0 && team[next].cooldown <= 0 {
                use_skill(&mut team, next);
            }
            team[next].cooldown -= 1;
            team[next].delay -= 1;
        }
    }
    true
}

/// Returns the number of winners, the smallest, and their sum.
fn search(ranges: &Ranges) -> (u64, Option<u64>, u64) {
    let variations = ranges.team.iter().map(|range| range.speeds * range.delays);
    let (mut count, mut first, mut sum) = (0, None, 0_u64);
    for index in 0..variations.product() {
        if wins(ranges, index) {
            count += 1;
            first = first.or(Some(index));
            sum = sum.wrapping_add(index);
        }
    }
    (count, first, sum)
}

// ==== PARALLELISE UP TO HERE ====

fn read_ranges(path: &str) -> Result<Ranges, Box<dyn Error>> {
    let text = String::from_utf8_lossy(&std::fs::read(path)?).to_lowercase();
    let (mut boss_speed, mut turns, mut team) = (0, 0, Vec::new());
    for line in text.trim_start_matches('\u{feff}').split(['\r', '\n']) {
        let mut words = line.split('#').next().unwrap_or("").split_whitespace();
        let Some(name) = words.next() else { continue };
        let numbers: Vec<u64> = words.map(str::parse).collect::<Result<_, _>>()?;
        match (name, &numbers[..]) {
            ("boss", &[speed]) => boss_speed = speed as i32,
            ("turns", &[count]) => turns = count as i32,
            (_, &[speed_min, speed_max, delay_min, delay_max]) => team.push(Range {
                kind: match name {
                    "warcaster" => Kind::Warcaster,
                    "apothecary" => Kind::Apothecary,
                    "kymer" => Kind::Kymer,
                    _ => Kind::Other,
                },
                speed_min,
                speeds: speed_max - speed_min + 1,
                delay_min,
                delays: delay_max - delay_min + 1,
            }),
            _ => return Err(format!("cannot read `{line}`").into()),
        }
    }
    if boss_speed < 1 || turns < 1 || team.len() != TEAM {
        return Err("expected boss, turns and five champions".into());
    }
    Ok(Ranges {
        boss_speed,
        turns,
        team,
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args()
        .nth(1)
        .ok_or("usage: PROGRAM RANGES_FILE")?;
    // The judge's clock starts when the file is opened.
    let ranges = read_ranges(&path)?;

    let start = Instant::now();
    let (count, first, sum) = search(&ranges);
    println!("\nTime: {:.6}", start.elapsed().as_secs_f64());
    println!("Result: {count} {} {sum}", first.map_or(-1, i128::from));
    Ok(())
}
