const { GraphiQL, React, ReactDOM } = globalThis;

const defaultQuery = `# 1. Replace TOKEN under Headers, below.
#    server.json in the data folder has one.
# 2. Re-fetch the schema (bottom left).

query Flights {
  flights(first: 10) {
    edges { node { id title status } }
  }
}

subscription Events {
  events { position type at actor }
}
`;

// Relative, so that a proxy may serve Flightdeck under a path.
const url = new URL("graphql", location.href).href;

// The fetcher sends the header editor's contents in connection_init too.
const fetcher = GraphiQL.createFetcher({
  url,
  subscriptionUrl: url.replace(/^http/, "ws"),
  enableIncrementalDelivery: false,
});

ReactDOM.createRoot(document.getElementById("editor")).render(
  React.createElement(GraphiQL, {
    fetcher,
    defaultQuery,
    defaultHeaders: JSON.stringify({ Authorization: "Bearer TOKEN" }, null, 2),
    defaultEditorToolsVisibility: "headers",
  }),
);
