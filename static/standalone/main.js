// Starts the parts of the profile page that an exported HTML file has.

// This comes first, since other modules read the view as they load.
import { boot } from "../profile/state/boot.js";
import { answerLocally } from "../common/api.js";
import { el } from "../common/dom.js";
import { startComparisonBar } from "../profile/controls/comparison.js";
import { startKeys } from "../profile/controls/keys.js";
import { startMenu } from "../profile/controls/menu.js";
import { startNames } from "../profile/controls/names.js";
import { showNotices, startNote } from "../profile/controls/notices.js";
import { startToolbar } from "../profile/controls/toolbar.js";
import { startDetails } from "../profile/details/index.js";
import { OVERVIEW_TAB } from "../profile/overview/index.js";
import { startPresets } from "../profile/side/presets.js";
import { startSwitches } from "../profile/side/switches.js";
import { announceChange, isFlagOn } from "../profile/state/view.js";
import { FLAMEGRAPH_TAB } from "../profile/tabs/flamegraph.js";
import { FUNCTIONS_TAB } from "../profile/tabs/functions.js";
import { startTabs } from "../profile/tabs/index.js";
import { KERNELS_TAB } from "../profile/tabs/kernels.js";
import { OPERATORS_TAB } from "../profile/tabs/operators.js";
import { contents } from "./contents.js";
import { nameExample } from "./display.js";
import { reply } from "./replies.js";

boot.name_example = nameExample();
answerLocally((path) => reply(path, boot.profile.default_metric));

/**
 * A tab that shows the reply with which it was exported, whatever the view.
 * @param {import("../profile/tabs/index.js").TabEntry} tab
 * @param {string} route
 */
const fixedTab = (tab, route) => ({
  ...tab,
  isOffered: route in contents.fixed_replies,
  ignores: [...tab.ignores, "filters", "frames"],
});

const overview = fixedTab(OVERVIEW_TAB, "utilization");
startTabs([
  overview,
  FLAMEGRAPH_TAB,
  FUNCTIONS_TAB,
  fixedTab(KERNELS_TAB, "kernels"),
  fixedTab(OPERATORS_TAB, "operators"),
]);
startToolbar();
startNames();
startPresets();
startSwitches();
startComparisonBar({ scale: isFlagOn("normalize") ? el("span", "muted", "Base scaled to same total") : undefined });
startDetails();
startMenu();
startKeys();
startNote();
showNotices();
announceChange();
