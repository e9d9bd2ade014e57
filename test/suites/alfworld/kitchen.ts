/** A small room of our own, in the format of ALFWorld's game files. */
const ROOM = `
  (:objects agent1 - agent
    Pear_bar_a Pear_bar_b Jug_bar_a Knife_bar_a DeskLamp_bar_a Pebble_bar_a Pear - object
    Bench_bar_a Drawer_bar_a Drawer_bar_b Fridge_bar_a Microwave_bar_a Sink_bar_a_bar_SinkBasin - receptacle
    loc_bar_a loc_bar_b loc_bar_c loc_bar_d loc_bar_e loc_bar_f - location)
  (:init ; both drawers are at one location
    (= (total-cost) 0)
    (atLocation agent1 loc_bar_f)
    (receptacleType Bench_bar_a BenchType) (receptacleAtLocation Bench_bar_a loc_bar_a)
    (receptacleType Drawer_bar_a DrawerType) (receptacleAtLocation Drawer_bar_a loc_bar_b) (openable Drawer_bar_a)
    (receptacleType Drawer_bar_b DrawerType) (receptacleAtLocation Drawer_bar_b loc_bar_b)
    (receptacleType Fridge_bar_a FridgeType) (receptacleAtLocation Fridge_bar_a loc_bar_c) (openable Fridge_bar_a)
    (receptacleType Microwave_bar_a MicrowaveType) (receptacleAtLocation Microwave_bar_a loc_bar_d)
    (openable Microwave_bar_a)
    (receptacleType Sink_bar_a_bar_SinkBasin SinkBasinType) (receptacleAtLocation Sink_bar_a_bar_SinkBasin loc_bar_e)
    (canContain BenchType PearType) (canContain BenchType KnifeType) (canContain BenchType JugType)
    (canContain DrawerType PearType) (canContain DrawerType KnifeType) (canContain FridgeType PearType)
    ${["a", "b"].map((n) => ["pickupable", "cleanable", "heatable", "coolable", "sliceable"].map((trait) => `(${trait} Pear_bar_${n})`).join(" ")).join(" ")}
    (objectType Pear_bar_a PearType) (inReceptacle Pear_bar_a Fridge_bar_a) (objectAtLocation Pear_bar_a loc_bar_c)
    (isCool Pear_bar_a)
    (objectType Pear_bar_b PearType) (inReceptacle Pear_bar_b Bench_bar_a) (objectAtLocation Pear_bar_b loc_bar_a)
    (objectType Jug_bar_a JugType) (pickupable Jug_bar_a) (isReceptacleObject Jug_bar_a)
    (inReceptacle Jug_bar_a Bench_bar_a)
    (objectType Pebble_bar_a PebbleType) (inReceptacleObject Pebble_bar_a Jug_bar_a)
    (objectType Knife_bar_a KnifeType) (pickupable Knife_bar_a)
    (inReceptacle Knife_bar_a Drawer_bar_a) (inReceptacle Knife_bar_a Drawer_bar_b)
    (objectType DeskLamp_bar_a DeskLampType) (toggleable DeskLamp_bar_a) (inReceptacle DeskLamp_bar_a Bench_bar_a))`

const inDrawer = (quality = "") => `(exists (?x - object ?in - receptacle)
  (and (objectType ?x PearType) (receptacleType ?in DrawerType) (inReceptacle ?x ?in) ${quality && `(${quality} ?x)`}))`

export const GOALS = {
  pick_and_place_simple: inDrawer(),
  pick_clean_then_place_in_recep: inDrawer("isClean"),
  pick_heat_then_place_in_recep: inDrawer("isHot"),
  pick_cool_then_place_in_recep: inDrawer("isCool"),
  pick_two_obj_and_place: `(exists (?in - receptacle ?x ?y - object) (and (receptacleType ?in DrawerType) (not (= ?x ?y))
    (objectType ?x PearType) (objectType ?y PearType) (inReceptacle ?x ?in) (inReceptacle ?y ?in)))`,
  look_at_obj_in_light: `(and
    (exists (?x - object ?me - agent) (and (objectType ?x KnifeType) (holds ?me ?x)))
    (exists (?x - object ?on - receptacle ?me - agent ?here - location) (and (objectType ?x DeskLampType)
      (isToggled ?x) (inReceptacle ?x ?on) (receptacleAtLocation ?on ?here) (atLocation ?me ?here))))`,
}

export const problemOf = (goal: string) => `(define (problem kitchen) (:domain alfred) ${ROOM} (:goal ${goal}))`

export function gameFile(goal: string, more: object = {}) {
  const grammar = '{ "task": [{ "rhs": "Your task is to: tidy the \\"kitchen\\"." }] }'
  return JSON.stringify({ grammar, pddl_problem: problemOf(goal), solvable: true, walkthrough: ["SPOILER"], ...more })
}

/** One game of each type, by path. */
export function splitOf(folder: string) {
  return Object.fromEntries(
    Object.entries(GOALS).map(([type, goal]) => [`${folder}/${type}-Pear-1/${folder}_1/game.tw-pddl`, gameFile(goal)]),
  )
}
