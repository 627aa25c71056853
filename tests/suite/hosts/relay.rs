//! A TCP link on loopback that a test can cut.

use std::sync::{Arc, Mutex};

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

pub struct Relay {
    pub port: u16,
    target: Arc<Mutex<String>>,
    is_up: watch::Sender<bool>,
}

impl Relay {
    pub async fn to(target: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let relay = Self {
            port: listener.local_addr().unwrap().port(),
            target: Arc::default(),
            is_up: watch::Sender::new(true),
        };
        relay.lead_to(target);
        let target = relay.target.clone();
        let is_up = relay.is_up.subscribe();
        tokio::spawn(async move {
            while let Ok((mut near, _)) = listener.accept().await {
                let target = target.lock().unwrap().clone();
                let mut is_up = is_up.clone();
                let pass = async move {
                    let mut far = TcpStream::connect(target).await?;
                    near.set_nodelay(true).and(far.set_nodelay(true))?;
                    tokio::io::copy_bidirectional(&mut near, &mut far).await
                };
                tokio::spawn(async move {
                    tokio::select! { biased; _ = is_up.wait_for(|is_up| !is_up) => {}, _ = pass => {} }
                });
            }
        });
        relay
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn lead_to(&self, target: &str) {
        *self.target.lock().unwrap() = target.trim_start_matches("http://").into();
    }

    /// Drops every connection, and each new one.
    pub fn cut(&self) {
        self.is_up.send_replace(false);
    }

    pub fn restore(&self) {
        self.is_up.send_replace(true);
    }
}
