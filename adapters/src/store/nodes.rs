//! The SQL by which several servers share one database: who is alive, who leads, and where each worker is attached.

use flightdeck_domain::{HostId, boxed};

use super::{Store, StoreError};

/// A server on this database, with its last heartbeat.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub host: HostId,
    /// Where the others reach it.
    pub url: String,
    /// Stands for the shared folder that it has.
    pub key: String,
    /// Its own clock at its latest sign of life, in milliseconds.
    pub beat: i64,
}

/// Which server runs the reconcilers. The epoch rises with each new one.
#[derive(Clone, Debug, PartialEq)]
pub struct Leadership {
    /// Empty until there has been one.
    pub leader: HostId,
    pub epoch: u64,
}

impl Store {
    #[boxed]
    pub async fn beat(&self, node: &Node) -> Result<(), StoreError> {
        let sql = "INSERT INTO nodes (host, url, key, beat) VALUES ($1, $2, $3, $4) \
                   ON CONFLICT (host) DO UPDATE SET url = $2, key = $3, beat = $4";
        let query = sqlx::query(sql)
            .bind(node.host.as_str())
            .bind(&node.url)
            .bind(&node.key)
            .bind(node.beat);
        query.execute(&self.readers).await?;
        Ok(())
    }

    #[boxed]
    pub async fn nodes(&self) -> Result<Vec<Node>, StoreError> {
        let rows = sqlx::query_as::<_, (String, String, String, i64)>(
            "SELECT host, url, key, beat FROM nodes",
        );
        let rows = rows.fetch_all(&self.readers).await?;
        Ok(rows
            .into_iter()
            .map(|(host, url, key, beat)| Node {
                host: host.into(),
                url,
                key,
                beat,
            })
            .collect())
    }

    /// Does nothing if it has shown a sign of life since.
    #[boxed]
    pub async fn remove_node(&self, node: &Node) -> Result<(), StoreError> {
        let query = sqlx::query("DELETE FROM nodes WHERE host = $1 AND beat <= $2");
        query
            .bind(node.host.as_str())
            .bind(node.beat)
            .execute(&self.readers)
            .await?;
        Ok(())
    }

    #[boxed]
    pub async fn leadership(&self) -> Result<Leadership, StoreError> {
        let row = sqlx::query_as::<_, (String, i64)>("SELECT leader, epoch FROM log_head");
        let (leader, epoch) = row.fetch_one(&self.readers).await?;
        Ok(Leadership {
            leader: leader.into(),
            epoch: epoch as u64,
        })
    }

    /// False if `seen` has been succeeded meanwhile. It takes the lock on the log, so the old leader has either
    /// committed by then, or will be refused.
    pub async fn succeed(&self, seen: &Leadership, next: &Leadership) -> Result<bool, StoreError> {
        let query = sqlx::query("UPDATE log_head SET leader = $1, epoch = $2 WHERE epoch = $3");
        let query = query
            .bind(next.leader.as_str())
            .bind(next.epoch as i64)
            .bind(seen.epoch as i64);
        Ok(query.execute(&self.writer).await?.rows_affected() == 1)
    }

    pub async fn attach_worker(&self, worker: &HostId, node: &HostId) -> Result<(), StoreError> {
        let sql = "INSERT INTO worker_links (worker, node) VALUES ($1, $2) ON CONFLICT (worker) DO UPDATE SET node = $2";
        sqlx::query(sql)
            .bind(worker.as_str())
            .bind(node.as_str())
            .execute(&self.readers)
            .await?;
        Ok(())
    }

    /// The server to which it was last attached.
    pub async fn node_of_worker(&self, worker: &HostId) -> Result<Option<HostId>, StoreError> {
        let query =
            sqlx::query_scalar::<_, String>("SELECT node FROM worker_links WHERE worker = $1");
        Ok(query
            .bind(worker.as_str())
            .fetch_optional(&self.readers)
            .await?
            .map(Into::into))
    }
}
