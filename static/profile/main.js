// This comes first, since other modules read the view as they load.
import { boot } from "./state/boot.js";
import { startActivity } from "./controls/activity.js";
import { startKeys } from "./controls/keys.js";
import { startMenu } from "./controls/menu.js";
import { startNames } from "./controls/names.js";
import { showNotices, startNote } from "./controls/notices.js";
import { startToolbar } from "./controls/toolbar.js";
import { startDetails } from "./details/index.js";
import { startAbout } from "./dialogs/about.js";
import { startCompare } from "./dialogs/compare.js";
import { startDropped } from "./dialogs/dropped.js";
import { startExport } from "./dialogs/export.js";
import { startLinkToWholePage, startShare } from "./dialogs/share.js";
import { startLinkWatch } from "./link_watch.js";
import { OVERVIEW_TAB, startBusyShare } from "./overview/index.js";
import { startFilters } from "./side/filters.js";
import { startLabels } from "./side/labels.js";
import { startPanes } from "./side/panes.js";
import { startPicker } from "./side/picker.js";
import { startPresets } from "./side/presets.js";
import { startSwitches } from "./side/switches.js";
import { SOURCE_TAB } from "./source/index.js";
import { announceChange } from "./state/view.js";
import { CALLERS_TAB } from "./tabs/callers.js";
import { FLAMEGRAPH_TAB } from "./tabs/flamegraph.js";
import { FUNCTIONS_TAB } from "./tabs/functions.js";
import { startTabs } from "./tabs/index.js";
import { KERNELS_TAB } from "./tabs/kernels.js";
import { OPERATORS_TAB } from "./tabs/operators.js";
import { TIMELINE_TAB } from "./tabs/timeline.js";
import { TREE_TAB } from "./tabs/tree.js";

// Listeners run in the order in which they are added. The tabs start first, so the open tab's request is sent first.
startTabs([
  OVERVIEW_TAB,
  FLAMEGRAPH_TAB,
  TREE_TAB,
  FUNCTIONS_TAB,
  CALLERS_TAB,
  SOURCE_TAB,
  TIMELINE_TAB,
  KERNELS_TAB,
  OPERATORS_TAB,
]);
startToolbar();
startNames();
startPanes();
startPresets();
startSwitches();
startFilters();
startPicker();
startLabels();
startActivity();
startBusyShare();
startCompare();
startDropped();
startDetails();
if (boot.form === "embedded") {
  startLinkToWholePage();
} else {
  startAbout();
  startShare();
  startExport();
}
startLinkWatch();
startMenu();
startKeys();
startNote();
showNotices();
announceChange();
