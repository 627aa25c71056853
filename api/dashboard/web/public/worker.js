// Phones show notifications only through a service worker. This one caches nothing.

self.addEventListener('notificationclick', (event) => {
  event.notification.close();
  const { route } = event.notification.data;
  const show = async () => {
    const [page] = await self.clients.matchAll({ type: 'window', includeUncontrolled: true });
    if (!page) return self.clients.openWindow(`./#${route}`);
    page.postMessage({ route });
    return page.focus();
  };
  event.waitUntil(show());
});
