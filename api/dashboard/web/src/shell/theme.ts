import { create } from 'zustand';

const KEY = 'flightdeck.theme';

export const THEMES = ['SYSTEM', 'LIGHT', 'DARK'] as const;

type Theme = (typeof THEMES)[number];

export const useTheme = create<Theme>(() => 'SYSTEM');

export function setTheme(name: string | null): void {
  const theme = THEMES.find((theme) => theme === name) ?? 'SYSTEM';
  localStorage.setItem(KEY, theme);
  document.documentElement.dataset.theme = theme.toLowerCase();
  useTheme.setState(theme, true);
}

export function toggleTheme(): void {
  const theme = useTheme.getState();
  const isDark = theme === 'SYSTEM' ? matchMedia('(prefers-color-scheme: dark)').matches : theme === 'DARK';
  setTheme(isDark ? 'LIGHT' : 'DARK');
}

setTheme(localStorage.getItem(KEY));
