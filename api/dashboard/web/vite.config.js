import { defineConfig } from 'vite';

const server = process.env.FLIGHTDECK_URL ?? 'http://127.0.0.1:4790';

export default defineConfig({
  // Relative, so that a proxy may serve Flightdeck under a path.
  base: './',
  build: {
    // The Content-Security-Policy lets no font come from a data URL.
    assetsInlineLimit: 0,
    license: { fileName: 'licences.txt' },
    chunkSizeWarningLimit: 1000,
    reportCompressedSize: false,
    // Libraries mark modules for servers that render React, and there is none here.
    rolldownOptions: { checks: { moduleLevelDirective: false } },
  },
  server: { host: '127.0.0.1', proxy: { '/graphql': { target: server, ws: true } } },
});
