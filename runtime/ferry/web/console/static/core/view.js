// Preact, with htm's tagged templates in place of JSX so that nothing needs building.
import htm from "../node_modules/htm/dist/htm.module.js";

export const { render } = window.preact;
export const { useEffect, useId, useLayoutEffect, useMemo, useReducer, useRef, useState } = window.preactHooks;
export const html = htm.bind(window.preact.h);
