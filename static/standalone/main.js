// Starts the parts of the profile page that an exported HTML file has.

// This comes first, since other modules read the view as they load.
import { boot } from "../profile/state/boot.js";
import { answerLocally } from "../common/api.js";
import { el } from "../common/dom.js";
import { startComparisonBar } from "../profile/controls/comparison.js";
import { startKeys } from "../profile/controls/keys.js";
import { startMenu } from "../profile/controls/menu.js";
import { startNames } from "../profile/controls/names.js";
import { showNotices } from "../profile/controls/notices.js";
import { startToolbar } from "../profile/controls/toolbar.js";
import { startDetails } from "../profile/details/index.js";
import { startPresets } from "../profile/side/presets.js";
import { startSwitches } from "../profile/side/switches.js";
import { announceChange, isFlagOn } from "../profile/state/view.js";
import { FLAMEGRAPH_TAB } from "../profile/tabs/flamegraph.js";
import { FUNCTIONS_TAB } from "../profile/tabs/functions.js";
import { startTabs } from "../profile/tabs/index.js";
import { nameExample } from "./display.js";
import { reply } from "./replies.js";

boot.name_example = nameExample();
answerLocally((path) => reply(path, boot.profile.default_metric));
startTabs([FLAMEGRAPH_TAB, FUNCTIONS_TAB]);
startToolbar();
startNames();
startPresets();
startSwitches();
startComparisonBar({ scale: isFlagOn("normalize") ? el("span", "muted", "Base scaled to same total") : undefined });
startDetails();
startMenu();
startKeys();
showNotices();
announceChange();
